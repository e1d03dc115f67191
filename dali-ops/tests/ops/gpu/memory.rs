//! Devices, pools, fallback and growable buffers.

use dali_ops::MemoryKind::{Device as OnDevice, Pageable, Pinned};
use dali_ops::{Buffer, BufferRequest, MemoryPools};

use super::*;

fn pool(kind: MemoryKind, bytes: usize) -> MemoryPool {
    MemoryPool::reserve(gpu(), kind, bytes).unwrap()
}

#[test]
fn devices_are_listed_and_filtered() {
    let (all, (major, minor)) = (Device::all().unwrap(), gpu().capability());
    assert_eq!(Device::with_capability(0, 0).unwrap(), all);
    assert!(Device::with_capability(major, minor).unwrap().contains(&gpu()));
    assert!(!Device::with_capability(major, minor + 1).unwrap().contains(&gpu()));
    assert_mentions(Device::new(all.len()), &["there is no GPU"]);
}

#[test]
fn a_pool_larger_than_the_card_fails_at_creation() {
    for bytes in [gpu().total_memory() + 1, usize::MAX] {
        let error = assert_mentions(
            MemoryPool::reserve(gpu(), OnDevice, bytes),
            &["cannot reserve", "GPU 0"],
        );
        assert_eq!(error.kind(), ErrorKind::Memory);
    }
}

#[test]
fn an_empty_or_missing_pool_refuses() {
    for kind in [OnDevice, Pinned] {
        assert_mentions(pool(kind, 0).allocate(1), &["has no room"]);
        assert_mentions(
            MemoryPools::new().allocate(BufferRequest::new(1, kind)),
            &["there is no", "pool"],
        );
    }
}

#[test]
fn a_full_pool_refuses_and_serves_again_after_a_free() {
    for pool in [OnDevice, Pinned]
        .into_iter()
        .flat_map(|kind| [pool(kind, 1024), MemoryPool::growing(gpu(), kind, 1024)])
    {
        let (first, second) = (pool.allocate(512).unwrap(), pool.allocate(300).unwrap());
        assert_eq!(
            assert_mentions(pool.allocate(256), &["812 of its 1024"]).kind(),
            ErrorKind::Memory
        );
        drop(first);
        let third = pool.allocate(256).unwrap();
        let statistics = pool.statistics();
        assert_eq!((statistics.in_use, statistics.peak, statistics.reserved), (556, 812, 1024));
        drop((second, third));
        assert_eq!(pool.allocate(1024).unwrap().kind(), pool.kind());
    }
}

#[test]
fn a_buffer_outlives_its_pool() {
    let mut buffer = pool(OnDevice, 256).allocate(4).unwrap();
    buffer.write(0, &7i32.to_ne_bytes()).unwrap();
    assert_mentions(buffer.write(2, &[0; 3]), &["outside a buffer of 4"]);
    assert_eq!(
        buffer.into_tensor(DType::I32, &[]).unwrap().cpu().unwrap().item::<i32>().unwrap(),
        7
    );
}

#[test]
fn fallback_goes_from_device_to_pinned_to_pageable() {
    let request = |kind| BufferRequest::new(600, kind).or_fall_back();
    let pools = MemoryPools::new().with(pool(OnDevice, 1024)).with(pool(Pinned, 1024));
    let mut buffers = [(); 3].map(|()| pools.allocate(request(OnDevice)).unwrap());
    assert_eq!(buffers.each_ref().map(Buffer::kind), [OnDevice, Pinned, Pageable]);
    assert_mentions(pools.allocate(BufferRequest::new(600, OnDevice)), &["has no room"]);
    for buffer in &mut buffers {
        let mut read = [0; 2];
        buffer.write(597, &[1, 2, 3]).and_then(|()| buffer.read(598, &mut read)).unwrap();
        assert_eq!(read, [2, 3]);
    }
    drop(buffers);
    assert_eq!(pools.allocate(request(OnDevice)).unwrap().kind(), OnDevice);
    assert_eq!(pools.allocate(request(Pinned)).unwrap().kind(), Pinned);
    assert_eq!(
        MemoryPools::new().with(pool(Pinned, 1024)).allocate(request(OnDevice)).unwrap().kind(),
        Pinned
    );
}

#[test]
fn a_growable_buffer_keeps_its_address_and_content() {
    let mut buffer = Buffer::growable(gpu(), 100, 9 << 20).unwrap();
    let (address, mut read) = (buffer.address(), [0; 4]);
    buffer.write(96, b"head").unwrap();
    buffer.grow(9 << 20).unwrap();
    // This crosses the end of the first block.
    buffer.write((2 << 20) - 2, b"seam").unwrap();
    for (offset, text) in [(96, b"head"), ((2 << 20) - 2, b"seam")] {
        buffer.read(offset, &mut read).unwrap();
        assert_eq!(&read, text);
    }
    assert_mentions(buffer.grow((9 << 20) + 1), &["more than the 9437184 reserved"]);
    assert_eq!((buffer.address(), buffer.len()), (address, 9 << 20));
    assert_mentions(Buffer::growable(gpu(), 101, 100), &["more than the 100 reserved"]);
    assert_mentions(pool(OnDevice, 256).allocate(1).unwrap().grow(2), &["only a growable"]);
}

#[test]
fn a_growable_buffer_is_on_a_device_whatever_was_preferred() {
    for kind in [OnDevice, Pinned, Pageable] {
        let buffer =
            MemoryPools::new().allocate(BufferRequest::new(10, kind).growable_to(100)).unwrap();
        assert_eq!((buffer.kind(), buffer.device()), (OnDevice, Some(gpu())));
    }
}
