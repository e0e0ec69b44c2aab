//! How much memory a tree of processes holds. Without root there is no control group to ask, and a
//! limit on the address space would keep OpenCode from starting.

use std::fs;

/// In bytes, without what is only mapped from files. This blocks.
pub(super) fn of_tree(root: u32) -> u64 {
    let mut bytes = 0;
    let mut unvisited = vec![root];
    while let Some(pid) = unvisited.pop() {
        bytes += of_process(pid);
        for thread in fs::read_dir(format!("/proc/{pid}/task"))
            .into_iter()
            .flatten()
            .flatten()
        {
            let children = fs::read_to_string(thread.path().join("children")).unwrap_or_default();
            unvisited.extend(children.split_whitespace().flat_map(str::parse::<u32>));
        }
    }
    bytes
}

fn of_process(pid: u32) -> u64 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
    let fields = status.lines().filter_map(|line| line.split_once(':'));
    let held = fields.filter(|(name, _)| ["RssAnon", "RssShmem", "VmSwap"].contains(name));
    let kib: u64 = held
        .flat_map(|(_, value)| value.trim_end_matches("kB").trim().parse::<u64>())
        .sum();
    kib << 10
}
