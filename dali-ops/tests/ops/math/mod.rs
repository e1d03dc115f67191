//! Arithmetic and reductions.

#[cfg(feature = "gpu-tests")]
mod gpu;
mod reductions;

use dali_ops::ndarray::{Zip, arr1};
use dali_ops::{Declaration, Operand};

use super::*;
use crate::registry::{OnGpu, SAMPLES};

pub fn uses(seed: u64) -> Vec<Use> {
    let ragged = random_batch(seed).samples(SAMPLES).shape([1..=9, 1..=40, 3..=3]).layout("HWC");
    let (small, floats) = (&ragged.clone().values(1..=9).make::<u8>(), &ragged.make::<f32>());
    let mean = &Mean::new().axis_names("HW").run(floats).unwrap();
    let function = |&function: &Function| {
        let gpu =
            if matches!(function, Function::Add) { OnGpu::SameValues } else { OnGpu::TestedApart };
        Use::new(function, &vec![small; *function.schema().inputs.start()]).on_gpu(gpu)
    };
    let apart = [
        Use::new(Min::new().axes(-2), &[floats]),
        Use::new(Max::new().axes([0, 2]).keep_dims(true), &[small]),
        Use::new(Mean::new(), &[small]),
        Use::new(MeanSquare::new().axes(2), &[floats]),
        Use::new(Rms::new().axes(0), &[floats]),
        Use::new(Variance::new().axes([0, 1]), &[floats, mean]),
        Use::new(StdDev::new().axes([0, 1]).ddof(1), &[floats, mean]),
    ];
    let others =
        [Use::new(CastLike::new(), &[floats, small]), Use::new(Sum::new().axes(1), &[small])];
    Function::ALL
        .iter()
        .map(function)
        .chain(apart.map(|it| it.on_gpu(OnGpu::TestedApart)))
        .chain(others)
        .collect()
}

fn list<T: Element>(values: &[T]) -> Batch {
    sample(&[values.len()], "", values)
}

/// Two batches whose samples broadcast against each other.
fn broadcasting(case: &mut Case, types: [DType; 2]) -> [Batch; 2] {
    let rank = case.pick(&[0, 1, 2, 3, 4]);
    let shape: Vec<usize> = (0..rank).map(|_| case.pick(&[1, 2, 3, 7, 20])).collect();
    types.map(|dtype| {
        let own: Vec<usize> = shape[case.pick(&[0, 0, rank / 2])..]
            .iter()
            .map(|&extent| case.pick(&[extent, extent, 1]))
            .collect();
        random_batch(case.random.random())
            .samples(2)
            .shape(own.iter().map(|&extent| extent..=extent))
            .values(1..=11)
            .make_as(dtype)
    })
}

#[test]
fn functions_match_their_definitions_on_any_types_and_shapes() {
    type Definition = fn(f64, f64) -> f64;
    let table: [(Function, Definition); 13] = [
        (Function::Add, |a, b| a + b),
        (Function::Mul, |a, b| a * b),
        (Function::Div, |a, b| a / b),
        (Function::Mod, |a, b| a % b),
        (Function::Min, f64::min),
        (Function::Max, f64::max),
        (Function::Atan2, f64::atan2),
        (Function::Eq, |a, b| f64::from(a == b)),
        (Function::Ne, |a, b| f64::from(a != b)),
        (Function::Lt, |a, b| f64::from(a < b)),
        (Function::Le, |a, b| f64::from(a <= b)),
        (Function::Gt, |a, b| f64::from(a > b)),
        (Function::Ge, |a, b| f64::from(a >= b)),
    ];
    for mut case in cases(400) {
        let (types, (function, definition)) =
            ([case.numeric_type(), case.pick(DType::ALL)], case.pick(&table));
        let [a, b] = broadcasting(&mut case, types);
        let result = function.run([&a, &b]).unwrap();
        let expected = |index: usize| {
            let [a, b] = [&a, &b].map(|batch| reference::to_array(&batch[index]));
            let shape = (&a * 0.0 + &b).shape().to_vec();
            // Operands are rounded to their common type first.
            let [a, b] = [a, b].map(|it| {
                if types.contains(&DType::F64) {
                    it
                } else {
                    it.mapv(|value| f64::from(value as f32))
                }
            });
            Zip::from(a.broadcast(&*shape).unwrap())
                .and(b.broadcast(&*shape).unwrap())
                .map_collect(|&a, &b| definition(a, b))
        };
        check_batch(&result, &[expected(0), expected(1)])
            .dtype(result.dtype())
            .relative_error(if result.dtype() == DType::F16 { 1e-3 } else { 1e-6 })
            .assert();
    }
}

#[test]
fn each_function_of_one_input_is_the_right_one() {
    let x = list(&[0.25f64]);
    let known = [
        (x.sqrt(), 0.5),
        (x.rsqrt(), 2.0),
        (x.cbrt(), 0.629961),
        (x.exp(), 1.284025),
        (x.log(), -1.386294),
        (x.log2(), -2.0),
        (x.log10(), -0.60206),
        (x.sin(), 0.247404),
        (x.cos(), 0.968912),
        (x.tan(), 0.255342),
        (x.asin(), 0.25268),
        (x.acos(), 1.318116),
        (x.atan(), 0.244979),
        (x.sinh(), 0.252612),
        (x.cosh(), 1.031413),
        (x.tanh(), 0.244919),
        (x.asinh(), 0.247466),
        (list(&[2.0f32]).acosh(), 1.316958),
        (x.atanh(), 0.255413),
        (x.floor(), 0.0),
        (x.ceil(), 1.0),
        (-&x, -0.25),
        (list(&[-3i8]).abs(), 3.0),
        (list(&[-3i8]).fabs(), 3.0),
        (x.fpow(-2), 16.0),
    ];
    for (result, value) in known {
        assert!((result.unwrap()[0].to_f64_vec().unwrap()[0] - value).abs() < 1e-6, "{value}");
    }
}

#[test]
fn types_are_promoted_as_in_dali() {
    use DType::*;
    for (a, b, sum) in [
        (U8, U8, U8),
        (U8, I8, I16),
        (U32, I16, I64),
        (U64, I8, I64),
        (U16, I32, I32),
        (Bool, U8, U8),
        (I64, F16, F16),
        (F32, F64, F64),
        (U64, F32, F32),
    ] {
        let [a, b] = [a, b].map(|dtype| random_batch(0).samples(1).shape([1..=1]).make_as(dtype));
        assert_eq!([&a + &b, &b + &a].map(|sum| sum.unwrap().dtype()), [sum; 2]);
    }
    let bytes = list(&[200u8]);
    assert_eq!(
        [&bytes + 3, &bytes * 2.5, 3 / &bytes, bytes.less(3)].map(|it| it.unwrap().dtype()),
        [I32, F32, F32, Bool]
    );
    assert_mentions(list(&[true]) + true, &["math.add", "bool"]);
    assert_mentions(list(&[1.0f32]) & 1, &["math.and", "float32"]);
    assert_mentions(list(&[1, 2]) + list(&[1, 2, 3]), &["[2] and [3]", "sample 0"]);
    assert_mentions(zeros(&[1, 1], "HW") + zeros(&[1, 1], "WC"), &["HW and WC"]);
}

/// Calls on extreme integers, with their results.
fn integer_edges() -> Vec<(Function, [Batch; 2], Batch)> {
    let big = list(&[1u64 << 63, (1 << 62) + 2]);
    vec![
        (Function::Add, [list(&[200u8]), list(&[200u8])], list(&[144u8])),
        (Function::Sub, [list(&[i64::MIN]), list(&[1u8])], list(&[i64::MAX])),
        (Function::Lt, [list(&[-1i64, (1 << 62) + 1]), big.clone()], list(&[true, true])),
        (Function::Ge, [big, list(&[-1i8])], list(&[true, true])),
        (Function::Idiv, [list(&[-7, i32::MIN]), list(&[2, -1])], list(&[-3, i32::MIN])),
        (Function::Mod, [list(&[-7, i32::MIN]), list(&[2, -1])], list(&[-1, 0])),
        (Function::Pow, [list(&[2, 3, 0]), list(&[-1, 40, 0])], list(&[0, 689_956_897, 1])),
        (Function::Xor, [list(&[true, false]), list(&[true])], list(&[false, true])),
        (Function::Or, [list(&[5u16]), list(&[-8i8])], list(&[-3])),
        (Function::And, [list(&[6u8]), list(&[3u32])], list(&[2u32])),
    ]
}

#[test]
fn integers_wrap_and_compare_exactly() {
    for (function, inputs, result) in integer_edges() {
        assert_eq!(function.run(&inputs[..]).unwrap(), result, "{function:?}");
    }
}

/// A chain of random functions, which may use a value twice.
fn random_formula(seed: u64, x: &Node) -> Node {
    let mut case = Case { seed, random: Xoshiro256PlusPlus::seed_from_u64(seed) };
    let mut values =
        vec![x.clone(), x.graph().constant(arr1(&[2u8, 3, 5])), x.graph().constant(1.5), x + 1];
    for _ in 0..case.pick(&[1, 4, 9, 70]) {
        let (last, other) =
            (&values[values.len() - 1], &values[case.random.random_range(..values.len())]);
        values.push(match case.pick(&[0, 1, 2, 3, 4, 5]) {
            0 => last + other,
            1 => other - last,
            2 => (last * other).clamp(-99, 99),
            3 => last / 4,
            4 => last.greater(other) * last,
            _ => last.apply(Cast::new().dtype(case.pick(&[DType::U8, DType::I16, DType::F16]))),
        });
    }
    values.pop().unwrap()
}

#[test]
fn a_fused_chain_has_the_bits_of_its_operators() {
    for mut case in cases(80) {
        let input = random_batch(case.seed)
            .samples(2)
            .shape([1..=40, 1..=40, 3..=3])
            .values(0..=99)
            .make_as(case.numeric_type());
        let reduces = case.flip();
        let wire = |x: Node| {
            if reduces {
                random_formula(case.seed, &x).apply(Sum::new().axes(1))
            } else {
                random_formula(case.seed, &x)
            }
        };
        fusion::fused(&input, wire).unwrap();
    }
}

#[test]
fn long_runs_of_float_arithmetic_match_plain_code() {
    type Plain = fn(f32, f32) -> f32;
    let functions: [(Function, Plain); 6] = [
        (Function::Add, |a, b| a + b),
        (Function::Sub, |a, b| a - b),
        (Function::Mul, |a, b| a * b),
        (Function::Div, |a, b| a / b),
        (Function::Min, |a, b| if a < b { a } else { b }),
        (Function::Max, |a, b| if a > b { a } else { b }),
    ];
    for mut case in cases(60) {
        let input = random_batch(case.seed).samples(1).shape([500..=900, 3..=3]).make::<f32>();
        // A step has a function, an order, and one of the earlier values as its other operand.
        let steps: Vec<_> = (0..case.pick(&[2, 5, 14]))
            .map(|step| {
                let reach = case.pick(&[3usize, 3, 3, 3 + step]);
                (case.pick(&functions), case.flip(), case.random.random_range(..reach))
            })
            .collect();
        let (scalar, channels) = (case.pick(&[1.5, 1.5, 0.0, f32::NAN]), [2.0f32, -3.0, 0.5]);
        let actual = fusion::fused(&input, |x| {
            let graph = x.graph().clone();
            let mut values = vec![graph.constant(scalar), graph.constant(arr1(&channels)), x];
            for &((function, _), swapped, other) in &steps {
                let [a, b] = [&values[values.len() - 1], &values[other]];
                values.push(graph.apply(function, if swapped { [b, a] } else { [a, b] }));
            }
            values.pop().unwrap()
        });
        let [input, actual] =
            [&input, &actual.unwrap()].map(|it| it[0].as_slice::<f32>().unwrap().to_vec());
        for (at, (&x, actual)) in input.iter().zip(actual).enumerate() {
            let mut values = vec![scalar, channels[at % 3], x];
            for &((_, plain), swapped, other) in &steps {
                let [a, b] = [values[values.len() - 1], values[other]];
                values.push(if swapped { plain(b, a) } else { plain(a, b) });
            }
            let expected = values[values.len() - 1];
            assert!(
                actual == expected || (actual.is_nan() && expected.is_nan()),
                "seed {}",
                case.seed
            );
        }
    }
}

#[test]
fn division_by_zero_names_its_operator_even_when_fused() {
    let input = Batch::from_scalars([3, 0]).unwrap();
    let error = assert_mentions(fusion::fused(&input, |x| (7 % &x) * 2 + 1), &["divided by zero"]);
    assert_eq!((error.operator(), error.sample()), (Some("math.mod"), Some(1)));
}

#[test]
fn constants_stand_in_for_nodes_and_survive_a_pipeline_file() {
    let bytes = std::fs::read(image_path("jpeg_baseline_420.jpg")).unwrap();
    let graph = Graph::new();
    let [file, _] = graph.source(FileReader::new().files([image_path("jpeg_baseline_420.jpg")]));
    let exact: [Operand; 3] = [
        u64::MAX.into_operand(),
        Tensor::scalar(0.1f64).into_operand(),
        arr1(&[f32::NAN, -1e-40]).into_operand(),
    ];
    let sigma = arr1(&[1.0f32, 2.0]);
    let mut outputs =
        vec![graph.apply(DecodeImage::new(), [&bytes]), file.apply(DecodeImage::new())];
    outputs.extend([
        outputs[0].apply(GaussianBlur::new().sigma(&sigma)),
        outputs[1].apply(GaussianBlur::new().sigma([1, 2])),
    ]);
    outputs.extend(exact.map(|value| graph.constant(value)));
    let builder = graph.pipeline(outputs);
    let reloaded = PipelineFile::from_json(&builder.to_file().unwrap().to_json())
        .unwrap()
        .wire(&registry())
        .unwrap();
    let [first, second] =
        [builder, reloaded].map(|builder| builder.build().unwrap().run().unwrap().unwrap());
    assert!(first == second && first[0] == first[1] && first[2] == first[3]);
    assert_eq!(DecodeImage::new().run(&bytes).unwrap(), first[0]);
}
