use dali_core::ndarray::{Array, arr0, arr1, s};

use super::*;

#[test]
fn every_type_and_rank_goes_to_and_from_ndarray() {
    for &dtype in DType::ALL {
        assert_eq!(dtype.name().parse::<DType>().unwrap(), dtype);
        for shape in [&[][..], &[0, 3], &[5], &[2, 1, 3, 2, 1, 2, 2]] {
            with_element!(dtype, T => {
                let values = (0..shape.iter().product()).map(|at: usize| <T as Element>::from_f64(at as f64));
                let array = Array::from_iter(values).into_shape_with_order(shape).unwrap();
                let tensor = Tensor::from_array(&array).unwrap();
                assert_eq!((tensor.dtype(), tensor.view::<T>().unwrap()), (dtype, array.view()));
            });
        }
    }
}

#[test]
fn strided_reversed_and_transposed_arrays_are_copied_in_order() {
    let array = Array::from_iter(0..12).into_shape_with_order((3, 4)).unwrap();
    let values = |view| Tensor::from_array(&view).unwrap().as_slice::<i32>().unwrap().to_vec();
    assert_eq!(values(array.slice(s![..;2, ..;-2])), [3, 1, 11, 9]);
    assert_eq!(values(array.t())[..4], [0, 4, 8, 1]);
}

#[test]
fn shared_data_keeps_its_address_and_copied_data_does_not() {
    for (&dtype, shape) in DType::ALL.iter().flat_map(|dtype| [(dtype, &[][..]), (dtype, &[2, 3])])
    {
        with_element!(dtype, T => {
            let array = Array::from_elem(shape, <T as Element>::from_f64(1.0)).into_shared();
            let buffer: std::sync::Arc<[T]> = array.iter().copied().collect();
            let shared = Tensor::share_array(array.clone()).unwrap();
            let graph = Graph::new();
            let constant = graph.pipeline(graph.constant(shared.clone())).build().unwrap().run().unwrap().unwrap();
            assert_eq!([shared.address(), constant[0].address()], [array.as_ptr() as u64; 2]);
            assert_eq!(Tensor::share(shape, buffer.clone()).unwrap().address(), buffer.as_ptr() as u64);
            for copy in [shared.copy(), Tensor::from_array(&array), Tensor::new(shape, &buffer)].map(Result::unwrap) {
                assert!(copy == shared && ![shared.address(), buffer.as_ptr() as u64].contains(&copy.address()));
            }
        });
    }
}

#[test]
fn only_a_row_major_array_is_shared_and_it_never_changes() {
    let mut array = Array::from_iter(0..6).into_shape_with_order((2, 3)).unwrap().into_shared();
    assert_mentions(
        Tensor::share_array(array.clone().reversed_axes()),
        &["Fortran order", "`from_array`"],
    );
    assert_mentions(Tensor::share_array(array.clone().slice_move(s![.., ..;2])), &["strided"]);
    let shared = Tensor::share_array(array.clone()).unwrap();
    array.fill(9);
    assert_eq!(shared.as_slice::<i32>().unwrap(), [0, 1, 2, 3, 4, 5]);
}

#[test]
fn a_batch_may_be_ragged_but_not_mixed() {
    let ragged = Batch::from_arrays(&[arr1(&[1u8]), arr1(&[2, 3])]).unwrap();
    assert_eq!(ragged.uniform_shape(), None);
    assert_mentions(ragged.to_array::<u8>(), &["ragged", "sample 1"]);
    assert_mentions(ragged[0].view::<i8>(), &["uint8", "int8"]);
    assert_mentions(ragged.clone().with_layout("HW"), &["HW", "has 1"]);
    assert_mentions(
        Batch::new([ragged[0].clone(), Tensor::from_array(&arr0(1u8)).unwrap()]),
        &["sample 1", "rank"],
    );
    assert_mentions(Batch::new([]), &["at least one"]);
    assert_mentions(Tensor::new(&[usize::MAX, 2], &[0u8; 2]), &["do not make"]);
}

#[test]
fn outputs_of_one_shape_are_one_block() {
    let graph = Graph::new();
    let source = numbers(&graph, 3);
    let outputs = [source.apply(Add::new()), source.apply(Reverse::new()), source];
    let batches = graph.pipeline(outputs).batch_size(3).build().unwrap().run().unwrap().unwrap();
    assert_eq!(
        batches.each_ref().map(|batch| batch.view::<i32>().unwrap().to_slice().unwrap()),
        [[1, 2, 3], [2, 1, 0], [0, 1, 2]]
    );
}

#[test]
fn text_stays_text_through_a_pipeline() {
    let graph = Graph::new();
    let words = ["café", "", "same", "size"].map(|word| Tensor::text(word).unwrap());
    let reversed = graph.source(ExternalSource::from_samples(words)).apply(Reverse::new());
    let mut pipeline = graph.pipeline(reversed).batch_size(2).build().unwrap();
    let samples: Vec<Tensor> = pipeline.epoch().flat_map(Result::unwrap).collect();
    assert!(samples.iter().map(Tensor::as_text).eq(["", "café", "size", "same"].map(Some)));
    assert_eq!(Tensor::new(&[2], b"no").unwrap().as_text(), None);
}

#[test]
fn a_generator_is_saved_and_its_branches_differ() {
    let draws = |generator: &mut Generator| {
        let draws = [Draw::new(), Draw::new().seed(3)].map(|it| it.generate(generator, 4).unwrap());
        draws.map(|batch| batch.to_scalars::<i32>().unwrap())
    };
    let mut generator = Generator::new(7);
    let first = draws(&mut generator);
    let mut copy = serde_json::from_str(&serde_json::to_string(&generator).unwrap()).unwrap();
    assert_eq!(draws(&mut copy), draws(&mut generator));
    let [left, right, again] = [0, 1, 0].map(|id| draws(&mut generator.branch(id)));
    assert_eq!(left, again);
    assert!((0..2).all(|op| left[op] != right[op] && left[op] != first[op]));
}
