//! One scope's memories, kept under one key so that titles stay unique and the cap holds.

use chamberlain_sdk::spaces::{self, Space};
use chamberlain_sdk::{Code, Failure, Result, call, storage};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) const MAX_TITLE: usize = 60;
pub(crate) const MAX_BODY: usize = 2000;

// Every title goes into every agent's context, so a scope holds few memories.
const MAX_GLOBAL_MEMORIES: usize = 60;
const MAX_PROJECT_MEMORIES: usize = 200;
const MEMBERS_KEY: &str = "members";

#[derive(Serialize, Deserialize, JsonSchema, Clone, Copy, PartialEq)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Scope {
    Global,
    Project,
}

#[derive(Serialize, Deserialize, JsonSchema, Clone, Copy, Default)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    #[default]
    Fact,
    Preference,
    Reference,
}

#[derive(Serialize, Deserialize, Clone)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Memory {
    pub(crate) id: String,
    pub(crate) title: String,
    pub(crate) body: String,
    #[serde(rename = "type", default)]
    pub(crate) kind: Kind,
    #[serde(default)]
    pub(crate) created_at: u64,
    #[serde(default)]
    pub(crate) updated_at: u64,
}

impl Memory {
    pub(crate) fn is_titled(&self, title: &str) -> bool {
        self.title.to_lowercase() == title.to_lowercase()
    }
}

pub(crate) struct MemoryStore {
    pub(crate) scope: Scope,
    space: Space,
    key: String,
}

impl MemoryStore {
    /// A worktree or subfolder has its project's store. A directory in no project has one of its
    /// own. The users who are a project's members share one, which is apart from the operator's.
    pub(crate) fn of(scope: Scope) -> Result<Self> {
        if scope == Scope::Project && call::get_user().is_some() {
            return Ok(Self {
                scope,
                space: Space::Project,
                key: MEMBERS_KEY.to_owned(),
            });
        }
        let key = match scope {
            Scope::Global => "global".to_owned(),
            Scope::Project => {
                let place = call::scope()?;
                let path = place
                    .project
                    .map_or(place.directory, |project| project.path);
                project_key(&path)
            }
        };
        Ok(Self {
            scope,
            space: Space::User,
            key,
        })
    }

    pub(crate) fn of_directory(path: &str) -> Self {
        Self {
            scope: Scope::Project,
            space: Space::User,
            key: project_key(path),
        }
    }

    /// The newest first.
    pub(crate) fn memories(&self) -> Result<Vec<Memory>> {
        Ok(spaces::load_from(self.space, &self.key)?.unwrap_or_default())
    }

    /// `change` may run more than once.
    pub(crate) fn change<T>(
        &self,
        mut change: impl FnMut(&mut Vec<Memory>) -> Result<T>,
    ) -> Result<T> {
        storage::transact(|transaction| {
            let mut memories = transaction
                .get_in(self.space, &self.key)?
                .unwrap_or_default();
            let output = change(&mut memories)?;
            memories.sort_by_key(|memory| std::cmp::Reverse(memory.updated_at));
            transaction.put_in(self.space, &self.key, &memories)?;
            Ok(output)
        })
    }

    /// Fails if the scope is full, or if the title is not one line.
    pub(crate) fn add(&self, memories: &mut Vec<Memory>, memory: Memory) -> Result<()> {
        let most = match self.scope {
            Scope::Global => MAX_GLOBAL_MEMORIES,
            Scope::Project => MAX_PROJECT_MEMORIES,
        };
        if memories.len() >= most {
            return Err(Failure::new(
                Code::TooLarge,
                format!(
                    "this scope holds its limit of {most} memories; \
                     delete one, or save over one by its title"
                ),
            ));
        }
        if memory.title.contains(char::is_control) {
            return Err(Failure::invalid("title must be one line"));
        }
        memories.insert(0, memory);
        Ok(())
    }
}

fn project_key(path: &str) -> String {
    format!("project/{path}")
}
