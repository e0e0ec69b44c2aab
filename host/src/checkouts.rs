//! Which checkout and project a directory belongs to, read from the files without running git.

use std::io::Read;
use std::path::{Component, Path, PathBuf};

use crate::policy::Place;
use crate::settings::Projects;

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
    let private = top
        .join(pointer(&link)?.strip_prefix("gitdir: ")?)
        .canonicalize()
        .ok()?;
    // Anyone can write a `.git` file. It counts only if the repository points back at it.
    let back = private
        .join(pointer(&private.join("gitdir"))?)
        .canonicalize()
        .ok()?;
    let worktrees = private
        .parent()
        .filter(|folder| folder.ends_with("worktrees") && back == link)?;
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
fn pointer(path: &Path) -> Option<String> {
    path.symlink_metadata()
        .ok()
        .filter(|metadata| metadata.is_file())?;
    let mut text = String::new();
    std::fs::File::open(path)
        .ok()?
        .take(8192)
        .read_to_string(&mut text)
        .ok()?;
    Some(text.trim_end_matches(['\r', '\n']).to_owned())
}

/// As [`locate`], for an absolute path that may hold links or may not exist.
pub(crate) fn locate_any(path: &Path, projects: &Projects) -> Place {
    let real = path.ancestors().find_map(|existing| {
        let missing = path.components().skip(existing.components().count());
        Some((existing.canonicalize().ok()?, missing))
    });
    // `..` behind a missing folder could lead anywhere once that folder is made.
    match real.filter(|(_, missing)| {
        missing
            .clone()
            .all(|part| matches!(part, Component::Normal(_)))
    }) {
        Some((real, missing)) => locate(real.components().chain(missing).collect(), projects),
        None => Place {
            directory: path.to_owned(),
            root: path.to_owned(),
            project: None,
            worktree_of: None,
        },
    }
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
    let main = worktree.as_ref().and_then(|worktree| {
        worktree
            .common
            .parent()
            .filter(|_| worktree.common.ends_with(".git"))
    });
    // A project may be one folder of a larger repository, or a worktree itself.
    let owner = worktree.as_ref().and_then(|worktree| {
        let shares_repository = |path: &Path| {
            main.is_some_and(|main| path.starts_with(main) && checkout_of(path) == Some(main))
                || linked_worktree(path).is_some_and(|other| other.common == worktree.common)
        };
        main.and_then(|main| projects.at(main)).or_else(|| {
            projects
                .iter()
                .find(|project| shares_repository(&project.path))
        })
    });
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

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::settings::Project;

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
        assert_eq!(
            (real.project_path(), &real.root),
            (Some(&*root.join("app")), &root.join("real"))
        );
        let forged = locate(root.join("forged/src"), &projects);
        assert_eq!(
            (forged.project_path(), &forged.root),
            (None, &root.join("forged/src"))
        );
    }
}
