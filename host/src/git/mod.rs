//! Git checkouts and their worktrees.

mod layout;
mod worktree;

pub(crate) use self::layout::{linked_worktree, locate, locate_any};
pub(crate) use self::worktree::Repository;
