//! Copies between host and device, and device memory that something else owns.

use std::sync::Arc;

use dali_ops::ndarray::{Array, s};

use super::*;

#[test]
fn every_type_makes_the_round_trip_from_many_threads() {
    let round_trips = |seed: usize| {
        for shape in [&[][..], &[0..=0], &[5..=5, 3..=3], &[0..=9, 1..=40]] {
            let host =
                random_batch(seed as u64).shape(shape.iter().cloned()).make_as(DType::ALL[seed]);
            let device = host.gpu().unwrap();
            assert_eq!((device.device(), device.cpu().unwrap().device()), (Some(gpu()), None));
            check_batch(&device, &host).assert();
        }
    };
    std::thread::scope(|scope| {
        (0..DType::ALL.len()).for_each(|seed| _ = scope.spawn(move || round_trips(seed)))
    });
}

#[test]
fn strided_arrays_arrive_in_row_major_order() {
    let array = Array::from_shape_fn((4, 6), |(y, x)| (10 * y + x) as i16);
    for view in [array.t(), array.slice(s![..;-1, ..;2])] {
        let device = Tensor::from_array(&view).unwrap().gpu().unwrap();
        assert_eq!(device.cpu().unwrap().view::<i16>().unwrap(), view.into_dyn());
    }
}

#[test]
fn the_host_cannot_read_device_data() {
    let device = Tensor::scalar(1u8).gpu().unwrap();
    for result in
        [device.bytes().map(drop), device.item::<u8>().map(drop), device.view::<u8>().map(drop)]
    {
        assert_eq!(assert_mentions(result, &["GPU 0", "`cpu()`"]).kind(), ErrorKind::Device);
    }
    assert_mentions(
        Batch::new([device, Tensor::scalar(1u8)]),
        &["all on the host or all on one GPU"],
    );
}

#[test]
#[allow(unsafe_code)]
fn device_memory_is_shared_or_copied() {
    for (&dtype, shape) in DType::ALL.iter().flat_map(|dtype| [(dtype, &[][..]), (dtype, &[3])]) {
        let batch =
            random_batch(1).shape(shape.iter().map(|&extent| extent..=extent)).make_as(dtype);
        let owner = Arc::new(batch[0].gpu().unwrap());
        // SAFETY: the owner keeps the memory, and tensors never change.
        let shared = unsafe {
            Tensor::share_device_memory(gpu(), owner.address(), dtype, shape, owner.clone())
        }
        .unwrap();
        let copy = shared.copy().unwrap();
        assert!(shared.address() == owner.address() && copy.address() != owner.address());
        assert!(shared == batch[0] && copy == batch[0] && copy.device() == Some(gpu()));
        drop(shared);
        assert_eq!(Arc::strong_count(&owner), 1);
    }
    let host = Tensor::scalar(1i32);
    // SAFETY: the address is refused before it is used.
    assert_mentions(
        unsafe { Tensor::share_device_memory(gpu(), host.address(), DType::I32, &[], ()) },
        &["not memory on GPU 0"],
    );
}
