//! Which checkout and project a directory belongs to, read from the files without running git.
//! A worktree counts as a repository's only if that repository points back at it.

use std::io::Read;
use std::path::{Component, Path, PathBuf};

use crate::policy::Place;
use crate::settings::{Project, Projects};

/// The environment in which git runs none of a repository's hooks.
pub(crate) const WITHOUT_HOOKS: [(&str, &str); 1] = [(
    "GIT_CONFIG_PARAMETERS",
    "'core.hooksPath=/dev/null' 'core.fsmonitor=false'",
)];

pub(crate) struct LinkedWorktree {
    pub(crate) top: PathBuf,
    /// The repository's shared `.git` folder.
    pub(crate) common: PathBuf,
}

/// The linked worktree that holds the real path, if one does.
pub(crate) fn linked_worktree(directory: &Path) -> Option<LinkedWorktree> {
    let top = checkout_of(directory)?;
    let link = top.join(".git");
    let pointer = read_pointer_file(&link)?;
    let git_dir = top.join(pointer.strip_prefix("gitdir: ")?);
    let git_dir = git_dir.canonicalize().ok()?;
    // Anyone can write a `.git` file. It counts only if the repository points back at it.
    let back_pointer = read_pointer_file(&git_dir.join("gitdir"))?;
    let back_link = git_dir.join(back_pointer).canonicalize().ok()?;
    let worktrees = git_dir.parent()?;
    if !worktrees.ends_with("worktrees") || back_link != link {
        return None;
    }
    Some(LinkedWorktree {
        top: top.to_owned(),
        common: worktrees.parent()?.to_owned(),
    })
}

fn checkout_of(directory: &Path) -> Option<&Path> {
    directory
        .ancestors()
        .find(|folder| folder.join(".git").symlink_metadata().is_ok())
}

/// The one line in a small regular file.
fn read_pointer_file(path: &Path) -> Option<String> {
    if !path.symlink_metadata().ok()?.is_file() {
        return None;
    }
    let file = std::fs::File::open(path).ok()?;
    let mut text = String::new();
    file.take(8192).read_to_string(&mut text).ok()?;
    Some(text.trim_end_matches(['\r', '\n']).to_owned())
}

/// As [`locate`], for an absolute path that may hold links or may not exist.
pub(crate) fn locate_any(path: &Path, projects: &Projects) -> Place {
    match real_path(path) {
        Some(real) => locate(real, projects),
        None => Place {
            directory: path.to_owned(),
            root: path.to_owned(),
            project: None,
            worktree_of: None,
        },
    }
}

/// The path with the links in its existing part resolved.
fn real_path(path: &Path) -> Option<PathBuf> {
    for existing in path.ancestors() {
        let Ok(real) = existing.canonicalize() else {
            continue;
        };
        let missing = path.components().skip(existing.components().count());
        // `..` behind a missing folder could lead anywhere once that folder is made.
        let is_plain = missing
            .clone()
            .all(|part| matches!(part, Component::Normal(_)));
        if !is_plain {
            return None;
        }
        return Some(real.components().chain(missing).collect());
    }
    None
}

/// Finds what the real path belongs to.
pub(crate) fn locate(directory: PathBuf, projects: &Projects) -> Place {
    if let Some(project) = projects.at(&directory) {
        return Place {
            root: directory.clone(),
            directory,
            project: Some(project.clone()),
            worktree_of: None,
        };
    }
    let containing = projects.containing(&directory);
    let worktree = linked_worktree(&directory).filter(|worktree| {
        containing.is_none_or(|project| !project.path.starts_with(&worktree.top))
    });
    let main = worktree.as_ref().and_then(main_checkout);
    let owner = worktree
        .as_ref()
        .and_then(|worktree| owning_project(worktree, projects));
    let root = match (owner, &worktree, containing) {
        (Some(_), Some(worktree), _) => worktree.top.clone(),
        (_, _, Some(project)) => project.path.clone(),
        _ => directory.clone(),
    };
    Place {
        directory,
        root,
        project: owner.or(containing).cloned(),
        worktree_of: main.map(Path::to_owned),
    }
}

/// None for a worktree of a bare repository.
fn main_checkout(worktree: &LinkedWorktree) -> Option<&Path> {
    if !worktree.common.ends_with(".git") {
        return None;
    }
    worktree.common.parent()
}

fn owning_project<'a>(worktree: &LinkedWorktree, projects: &'a Projects) -> Option<&'a Project> {
    if let Some(project) = main_checkout(worktree).and_then(|main| projects.at(main)) {
        return Some(project);
    }
    // A project may be one folder of a larger repository, or a worktree itself.
    projects
        .iter()
        .find(|project| shares_repository(&project.path, worktree))
}

fn shares_repository(path: &Path, worktree: &LinkedWorktree) -> bool {
    let in_main_checkout = main_checkout(worktree)
        .is_some_and(|main| path.starts_with(main) && checkout_of(path) == Some(main));
    in_main_checkout || linked_worktree(path).is_some_and(|other| other.common == worktree.common)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_worktree_belongs_to_its_project_only_if_the_repository_agrees() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let private = root.join("app/.git/worktrees/real");
        fs::create_dir_all(&private).unwrap();
        fs::write(
            private.join("gitdir"),
            format!("{}\n", root.join("real/.git").display()),
        )
        .unwrap();
        for name in ["real", "forged"] {
            fs::create_dir_all(root.join(name).join("src")).unwrap();
            fs::write(
                root.join(name).join(".git"),
                format!("gitdir: {}\n", private.display()),
            )
            .unwrap();
        }
        let projects = Projects::from(vec![Project::at(&root.join("app"), None)]);

        let real = locate(root.join("real/src"), &projects);
        assert_eq!(real.project_path(), Some(&*root.join("app")));
        assert_eq!(real.root, root.join("real"));
        let forged = locate(root.join("forged/src"), &projects);
        assert_eq!(forged.project_path(), None);
        assert_eq!(forged.root, root.join("forged/src"));
    }
}
