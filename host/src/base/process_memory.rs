//! Returns to the kernel what this process has touched and no longer needs.

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub(crate) fn release_unused() {}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub(crate) use glibc::release_unused;

#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[expect(
    unsafe_code,
    reason = "only the C library knows the heap and the loaded files"
)]
mod glibc {
    use std::ffi::{c_int, c_void};

    /// Frees the heap's unused pages, and unmaps the program's, most of which only the start has
    /// run. Those stay in the kernel's cache, from where each is mapped again when it is used.
    pub(crate) fn release_unused() {
        // SAFETY: it takes the heap's own locks, and touches only what has been freed.
        unsafe { libc::malloc_trim(0) };
        // SAFETY: the callback keeps no pointer, and needs no data.
        unsafe { libc::dl_iterate_phdr(Some(unmap_read_only_pages), std::ptr::null_mut()) };
    }

    unsafe extern "C" fn unmap_read_only_pages(
        file: *mut libc::dl_phdr_info,
        _: usize,
        _: *mut c_void,
    ) -> c_int {
        const STOP: c_int = 1;
        // SAFETY: the loader passes a valid description, with that many headers.
        let (base, segments) = unsafe {
            let file = &*file;
            let segments = std::slice::from_raw_parts(file.dlpi_phdr, file.dlpi_phnum.into());
            (file.dlpi_addr as usize, segments)
        };
        let page = rustix::param::page_size();
        for segment in segments {
            if segment.p_type != libc::PT_LOAD || segment.p_flags & libc::PF_W != 0 {
                continue;
            }
            let address = base + segment.p_vaddr as usize;
            let start = address.next_multiple_of(page);
            let whole_pages = (address + segment.p_filesz as usize).saturating_sub(start) / page;
            // SAFETY: nothing has written to these pages, so the file has the same bytes.
            unsafe {
                libc::madvise(
                    start as *mut c_void,
                    whole_pages * page,
                    libc::MADV_DONTNEED,
                )
            };
        }
        // The first file is the program. Its libraries are small, and shared with other programs.
        STOP
    }
}
