//! Which checkout and project a directory belongs to, read from the files without running git.
//! A worktree counts as a repository's only if that repository points back at it.

use std::io::Read;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use crate::base::failure::{Failure, Result, blocking};
use crate::rules::policy::Place;
use crate::rules::settings::{Project, Projects, Settings};

/// Linux's `PATH_MAX`.
const MAX_PATH_BYTES: usize = 4096;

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

/// What [`look_up`] finds.
pub(crate) struct Found {
    pub(crate) place: Place,
    /// It exists, and is a directory.
    pub(crate) is_directory: bool,
}

/// Refuses a path that no file can have, before any work is spent on it.
pub(crate) fn check_length(path: &Path) -> Result<()> {
    let length = path.as_os_str().len();
    if length > MAX_PATH_BYTES {
        return Err(Failure::invalid(format!(
            "a directory's path has at most {MAX_PATH_BYTES} bytes, and this one has {length}"
        )));
    }
    Ok(())
}

/// Finds what an absolute path belongs to, off the async threads. It may hold links, and need not
/// exist.
pub(crate) async fn look_up(path: &Path, settings: &Arc<Settings>) -> Result<Found> {
    check_length(path)?;
    let path = path.to_owned();
    let settings = settings.clone();
    blocking(move || {
        let place = match real_path(&path) {
            Some(real) => locate(real, &settings.projects),
            None => Place {
                directory: path.clone(),
                root: path,
                project: None,
                worktree_of: None,
                user: None,
            },
        };
        let is_directory = place.directory.is_dir();
        Ok(Found {
            place,
            is_directory,
        })
    })
    .await
}

/// The path with its links resolved, if it exists.
pub(crate) async fn existing(path: &Path) -> Option<PathBuf> {
    check_length(path).ok()?;
    tokio::fs::canonicalize(path).await.ok()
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
fn locate(directory: PathBuf, projects: &Projects) -> Place {
    if let Some(project) = projects.at(&directory) {
        return Place {
            root: directory.clone(),
            directory,
            project: Some(project.clone()),
            worktree_of: None,
            user: None,
        };
    }
    let containing = projects.containing(&directory);
    let worktree = linked_worktree(&directory).filter(|worktree| {
        containing.is_none_or(|project| !project.path.starts_with(&worktree.top))
    });
    let main = worktree.as_ref().and_then(main_checkout);
    let owner = worktree
        .as_ref()
        .and_then(|worktree| find_owner(worktree, &directory, projects));
    let (project, root) = match (owner, containing) {
        (Some(owner), _) => (Some(owner.project), owner.root),
        (None, Some(project)) => (Some(project), project.path.clone()),
        (None, None) => (None, directory.clone()),
    };
    Place {
        directory,
        root,
        project: project.cloned(),
        worktree_of: main.map(Path::to_owned),
        user: None,
    }
}

/// None for a worktree of a bare repository.
fn main_checkout(worktree: &LinkedWorktree) -> Option<&Path> {
    if !worktree.common.ends_with(".git") {
        return None;
    }
    worktree.common.parent()
}

struct Owner<'a> {
    project: &'a Project,
    /// The project's folder within the worktree.
    root: PathBuf,
}

/// Of the repository's projects, the innermost whose folder in the worktree holds the directory.
/// The rest of the worktree belongs to the first of them.
fn find_owner<'a>(
    worktree: &LinkedWorktree,
    directory: &Path,
    projects: &'a Projects,
) -> Option<Owner<'a>> {
    let within = directory.strip_prefix(&worktree.top).ok()?;
    let owner = |project, folder: &Path| Owner {
        project,
        root: worktree
            .top
            .components()
            .chain(folder.components())
            .collect(),
    };
    // The usual case takes no look at the other projects.
    if let Some(main) = main_checkout(worktree)
        && let Some(project) = projects.containing(&main.join(within))
        && let Some(folder) = folder_in_repository(&project.path, &worktree.common)
    {
        return Some(owner(project, folder));
    }
    let sharing: Vec<(&Project, &Path)> = projects
        .iter()
        .filter_map(|project| {
            Some((
                project,
                folder_in_repository(&project.path, &worktree.common)?,
            ))
        })
        .collect();
    let innermost = sharing
        .iter()
        .filter(|(_, folder)| within.starts_with(folder))
        .min_by_key(|(_, folder)| std::cmp::Reverse(folder.components().count()));
    match innermost {
        Some((project, folder)) => Some(owner(project, folder)),
        None => sharing
            .first()
            .map(|(project, _)| owner(project, Path::new(""))),
    }
}

/// Where a project's folder lies in a checkout, if it belongs to the repository at `common`.
fn folder_in_repository<'a>(project: &'a Path, common: &Path) -> Option<&'a Path> {
    if project == common {
        return Some(Path::new(""));
    }
    let top = checkout_of(project)?;
    if repository_of(top)? != common {
        return None;
    }
    project.strip_prefix(top).ok()
}

/// The shared git folder of the checkout at `top`.
fn repository_of(top: &Path) -> Option<PathBuf> {
    let link = top.join(".git");
    let Some(pointer) = read_pointer_file(&link) else {
        return Some(link);
    };
    if let Some(worktree) = linked_worktree(top) {
        return Some(worktree.common);
    }
    // A bare container, a submodule, or a separate git folder.
    let git_dir = top
        .join(pointer.strip_prefix("gitdir: ")?)
        .canonicalize()
        .ok()?;
    // No pointer can claim the repository of another checkout.
    (!git_dir.ends_with(".git")).then_some(git_dir)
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

    /// Makes `root/name` a worktree of the git folder at `common`.
    fn link_worktree(root: &Path, common: &str, name: &str) {
        let private = root.join(common).join("worktrees").join(name);
        let link = root.join(name).join(".git");
        fs::create_dir_all(&private).unwrap();
        fs::create_dir_all(root.join(name)).unwrap();
        fs::write(private.join("gitdir"), format!("{}\n", link.display())).unwrap();
        fs::write(link, format!("gitdir: {}\n", private.display())).unwrap();
    }

    #[test]
    fn each_project_of_one_repository_owns_its_own_folder_in_a_worktree() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        link_worktree(&root, "mono/.git", "tree");
        let paths = ["mono/api", "mono/web"].map(|path| root.join(path));
        let projects = Projects::from(paths.clone().map(|path| Project::at(&path, None)).to_vec());

        let inside = locate(root.join("tree/web/src"), &projects);
        assert_eq!(inside.project_path(), Some(&*paths[1]));
        assert_eq!(inside.root, root.join("tree/web"));
        let top = locate(root.join("tree"), &projects);
        assert_eq!(top.project_path(), Some(&*paths[0]));
    }

    #[test]
    fn a_project_owns_its_worktrees_wherever_its_git_folder_is() {
        let layouts = [
            ("container", "container/.bare"),
            ("app/vendor/module", "app/.git/modules/module"),
            ("checkout", "separate.git"),
            ("bare.git", "bare.git"),
        ];
        for (project, common) in layouts {
            let folder = tempfile::tempdir().unwrap();
            let root = folder.path().canonicalize().unwrap();
            link_worktree(&root, common, "tree");
            let path = root.join(project);
            fs::create_dir_all(&path).unwrap();
            if project != common {
                fs::write(
                    path.join(".git"),
                    format!("gitdir: {}", root.join(common).display()),
                )
                .unwrap();
            }
            let projects = Projects::from(vec![Project::at(&path, None)]);
            let found = locate(root.join("tree"), &projects);
            assert_eq!(found.project_path(), Some(&*path), "{project}");
        }
    }
}
