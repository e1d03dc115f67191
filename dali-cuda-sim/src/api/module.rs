//! Modules and their functions.

use std::collections::HashMap;
use std::ffi::{CStr, c_char};
use std::slice;
use std::sync::Arc;

use super::{Out, put, required};
use crate::device::{DEFAULT_SHARED_BYTES, MODELS};
use crate::driver::{Function, Handle, LoadedModule};
use crate::error::{Result, ensure, error};
use crate::images::{ELF_HEADER_BYTES, ELF_MAGIC, admit_cubin, admit_ptx, cubin_len};
use crate::module;

/// # Safety
/// `start` is null or a C string that lives for `'a`.
unsafe fn text<'a>(start: *const c_char) -> Result<std::borrow::Cow<'a, str>> {
    ensure!(!start.is_null(), InvalidValue, "an argument is null");
    // SAFETY: the caller's promise.
    Ok(unsafe { CStr::from_ptr(start) }.to_string_lossy())
}

export! {
    fn cuModuleLoadData(driver, handle: Out<Handle>, image: *const c_char) {
        let (device, handle) = (driver.current()?, required(handle)?);
        // SAFETY: PTX ends with a zero, and a cubin has one in its header.
        let start = unsafe { text(image) }?;
        let image = if start.as_bytes().starts_with(ELF_MAGIC) {
            // SAFETY: a cubin has a whole header, which says how long it is.
            let cubin = unsafe {
                let len = cubin_len(slice::from_raw_parts(image.cast(), ELF_HEADER_BYTES));
                slice::from_raw_parts(image.cast(), len)
            };
            admit_cubin(cubin, device)?
        } else {
            admit_ptx(&start)?
        };
        let (kernels, variables) = module::load(&image, device, &mut driver.memory)?;
        let mut functions = HashMap::new();
        for kernel in kernels {
            let handle = driver.handles.next();
            functions.insert(kernel.name.clone(), handle);
            let max_dynamic_shared_bytes = DEFAULT_SHARED_BYTES - kernel.static_shared_bytes();
            let function = Function { device, kernel: Arc::new(kernel), max_dynamic_shared_bytes };
            driver.functions.0.insert(handle, function);
        }
        let module = LoadedModule { device, functions, variables };
        driver.modules.0.insert(*handle.write(driver.handles.next()), module);
        Ok(())
    }

    fn cuModuleUnload(driver, module: Handle) {
        driver.current()?;
        let module = driver.modules.remove(module)?;
        driver.synchronise_device(module.device)?;
        module.variables.values().for_each(|range| driver.memory.free(range.start));
        module.functions.values().try_for_each(|&handle| driver.functions.remove(handle).map(drop))
    }

    fn cuModuleGetFunction(driver, function: Out<Handle>, module: Handle, name: *const c_char) {
        driver.current()?;
        // SAFETY: the caller passes a C string.
        let name = unsafe { text(name) }?;
        let found = driver.modules.get(module)?.functions.get(&*name);
        put(function, *found.ok_or_else(|| error!(NotFound, "no kernel is named `{name}`"))?)
    }

    fn cuFuncSetAttribute(driver, function: Handle, attribute: u32, value: i32) {
        const MAX_DYNAMIC_SHARED_SIZE_BYTES: u32 = 8;
        driver.current()?;
        let function = driver.functions.get(function)?;
        let known = attribute == MAX_DYNAMIC_SHARED_SIZE_BYTES;
        ensure!(known, InvalidValue, "unknown attribute {attribute}");
        let limit = MODELS[function.device].opt_in_shared_bytes;
        let room = limit - function.kernel.static_shared_bytes();
        ensure!(value as u32 <= room, InvalidValue, "{value} bytes exceed the limit of {room}");
        function.max_dynamic_shared_bytes = value as u32;
        Ok(())
    }
}
