//! Returns to the kernel what this process has touched and no longer needs. It does that only
//! with glibc on Linux.

#![expect(
    unsafe_code,
    reason = "only the C library knows the heap and the loaded files"
)]

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub(crate) use elsewhere::{keep_heap_small, release_unused, unmap_file_pages};
#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub(crate) use glibc::{keep_heap_small, release_unused, unmap_file_pages};

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
mod elsewhere {
    pub(crate) fn keep_heap_small() {}
    pub(crate) fn release_unused() {}
    pub(crate) unsafe fn unmap_file_pages(_: std::ops::Range<usize>) {}
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod glibc {
    use std::ffi::{c_int, c_void};
    use std::ops::Range;

    /// What each arena may keep free at its end. Left alone, that grows with the largest block.
    const MAX_FREE_TOP_BYTES: c_int = 512 << 10;
    /// A larger block is mapped by itself. Setting the above would otherwise fix this at 128 KB.
    const MAX_ARENA_BLOCK_BYTES: c_int = 4 << 20;

    /// Each arena keeps free memory that `release_unused` cannot reach, and by default there are
    /// eight to a core. Call it before threads start.
    pub(crate) fn keep_heap_small() {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let settings = [
            (libc::M_ARENA_MAX, cores as c_int),
            (libc::M_TRIM_THRESHOLD, MAX_FREE_TOP_BYTES),
            (libc::M_MMAP_THRESHOLD, MAX_ARENA_BLOCK_BYTES),
        ];
        for (name, value) in settings {
            // SAFETY: it takes the heap's lock, and only changes how later blocks are placed.
            unsafe { libc::mallopt(name, value) };
        }
    }

    /// Frees the heap's unused pages, and unmaps the program's, most of which only the start has
    /// run.
    pub(crate) fn release_unused() {
        // SAFETY: it takes the heap's own locks, and touches only what has been freed.
        unsafe { libc::malloc_trim(0) };
        // SAFETY: the callback keeps no pointer, and needs no data.
        unsafe { libc::dl_iterate_phdr(Some(unmap_read_only_segments), std::ptr::null_mut()) };
    }

    /// The pages stay in the kernel's cache, from where each is mapped again when it is used.
    ///
    /// # Safety
    ///
    /// The addresses must be a mapping of a file, to which nothing has written.
    pub(crate) unsafe fn unmap_file_pages(addresses: Range<usize>) {
        let page = rustix::param::page_size();
        let start = addresses.start.next_multiple_of(page);
        let whole_pages = addresses.end.saturating_sub(start) / page;
        // SAFETY: the file has the same bytes, as the caller has promised.
        unsafe {
            libc::madvise(
                start as *mut c_void,
                whole_pages * page,
                libc::MADV_DONTNEED,
            )
        };
    }

    unsafe extern "C" fn unmap_read_only_segments(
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
        for segment in segments {
            if segment.p_type == libc::PT_LOAD && segment.p_flags & libc::PF_W == 0 {
                let start = base + segment.p_vaddr as usize;
                // SAFETY: the loader has mapped it from the program's file, and it is read-only.
                unsafe { unmap_file_pages(start..start + segment.p_filesz as usize) };
            }
        }
        // The first file is the program. Its libraries are small, and shared with other programs.
        STOP
    }
}
