//! The macro that declares an operator once.

/// Declares an operator: its name, documentation, inputs, outputs and arguments.
///
/// From this come a struct with `new` and a setter for each argument, its form in pipeline files,
/// and its [`Schema`](crate::Schema). The behaviour is an `impl` of the trait named after the
/// colon: [`Operator`](crate::Operator), [`BatchOperator`](crate::BatchOperator) or
/// [`Reader`](crate::Reader).
///
/// An argument reads `name: Type = default => rule,`, where default and [`Rule`](crate::Rule) are
/// optional. Its type is `T` (which needs a default), `Option<T>`, [`Arg<T>`](crate::Arg) if it
/// may differ between samples, or [`Seed`](crate::Seed). `T` is `f32`, `i64`, `bool`, `char`,
/// `String`, `PathBuf`, `DType`, an enumeration made by [`choices!`](crate::choices), or a `Vec`
/// of one of these.
///
/// ```
/// use dali_core::*;
///
/// declare! {
///     /// Multiplies every element.
///     pub struct Gain: Operator("gain", inputs: 1..=1) -> Node {
///         /// The factor.
///         factor: Arg<f32> = 1.0 => Rule::POSITIVE,
///     }
/// }
///
/// impl Operator for Gain {
///     type Details = f32;
///
///     fn plan(&self, sample: &Sample<'_>) -> Result<Plan<f32>> {
///         let input = sample.input(0);
///         Ok(Plan::new(self.factor.get(sample)?).output(DType::F32, input.shape(), input.layout()))
///     }
///
///     fn execute(&self, factor: f32, sample: &Sample<'_>, outputs: &mut [TensorMut]) -> Result<()> {
///         let input = sample.input(0).as_slice::<f32>()?;
///         outputs[0].as_mut_slice()?.iter_mut().zip(input).for_each(|(to, from)| *to = from * factor);
///         Ok(())
///     }
/// }
///
/// let doubled = Gain::new().factor(2).run(&Batch::from_scalars([1.5f32])?)?;
/// assert_eq!(doubled.to_scalars::<f32>()?, [3.0]);
/// # Ok::<(), Error>(())
/// ```
#[macro_export]
macro_rules! declare {
    // `with a, b` names macros that each append shared arguments and call `@fields` again.
    (
        $(#[doc = $doc:literal])*
        $vis:vis struct $type:ident: $kind:ident($name:literal, inputs: $inputs:expr) -> $outputs:ty { $($fields:tt)* }
        $(with $($group:ident),+)?
    ) => {
        $crate::declare!(@fields [$($($group)+)?] $type ([$($doc)*] $vis, $kind, $name, $inputs, $outputs) { $($fields)* });
    };
    (@fields [$group:ident $($rest:ident)*] $type:ident $head:tt $fields:tt) => {
        $group!([$($rest)*] $type $head $fields);
    };
    (@rule) => { $crate::Rule::FINITE };
    (@rule $rule:expr) => { $rule };
    (@default $field_type:ty) => { None };
    (@default $field_type:ty, $default:expr) => { Some($crate::IntoArg::<$field_type>::into_arg($default)) };
    (@erase Operator, $it:expr) => {{
        #[allow(unused_imports)]
        use $crate::__macro_support::LackingAbilities as _;
        let abilities = $crate::__macro_support::Abilities::<Self>::NONE.with_gpu().with_analysis();
        $crate::__macro_support::erase::per_sample($it, abilities)
    }};
    (@erase BatchOperator, $it:expr) => { $crate::__macro_support::erase::whole_batch($it) };
    (@erase Reader, $it:expr) => { $crate::__macro_support::erase::reader($it) };
    (
        @fields [] $type:ident ([$($doc:literal)*] $vis:vis, $kind:ident, $name:literal, $inputs:expr, $outputs:ty) {
            $($(#[doc = $field_doc:literal])* $field:ident: $field_type:ty $(= $default:expr)? $(=> $rule:expr)?,)*
        }
    ) => {
        $(#[doc = $doc])*
        #[derive(Clone, Debug)]
        #[must_use]
        $vis struct $type { $($field: $field_type,)* }

        #[allow(dead_code)]
        impl $type {
            /// The operator with its default arguments.
            pub fn new() -> Self {
                Self {$(
                    $field: $crate::__macro_support::Field::declared(
                        stringify!($field),
                        $crate::declare!(@rule $($rule)?),
                        $crate::declare!(@default $field_type $(, $default)?),
                    ),
                )*}
            }

            $(
                $(#[doc = $field_doc])*
                $(#[doc = concat!("\nDefault: `", stringify!($default), "`.")])?
                pub fn $field(mut self, value: impl $crate::IntoArg<$field_type>) -> Self {
                    $crate::__macro_support::Field::assign(&mut self.$field, value.into_arg());
                    self
                }
            )*
        }

        impl Default for $type {
            fn default() -> Self {
                Self::new()
            }
        }

        impl $crate::Declaration for $type {
            fn schema(&self) -> &'static $crate::Schema {
                static SCHEMA: ::std::sync::LazyLock<$crate::Schema> = ::std::sync::LazyLock::new(|| {
                    let _defaults = $type::new();
                    $crate::__macro_support::describe_operator(
                        [$name, stringify!($type), module_path!()],
                        &[$($doc),*],
                        ($inputs, <$outputs as $crate::Ports>::COUNT),
                        vec![$($crate::__macro_support::describe_argument(
                            stringify!($field),
                            &[$($field_doc),*],
                            $crate::declare!(@rule $($rule)?),
                            &_defaults.$field,
                        )),*],
                    )
                });
                &SCHEMA
            }

            fn fields(&self) -> Vec<&dyn $crate::__macro_support::Field> {
                vec![$(&self.$field),*]
            }

            fn fields_mut(&mut self) -> Vec<&mut dyn $crate::__macro_support::Field> {
                vec![$(&mut self.$field),*]
            }
        }

        impl $crate::IntoOp for $type {
            type Outputs = $outputs;

            fn into_op(self) -> $crate::Op<$outputs> {
                $crate::declare!(@erase $kind, self)
            }
        }
    };
}
