//! Reads and writes that commit together, or not at all.

use std::collections::HashSet;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::records::{decode, key_in};
use crate::spaces::{self, Change, NamedWakeup, Publication, Space};
use crate::storage::{Moment, Wakeup};
use crate::{Code, Failure, Result};

/// Each round, one of the contending calls commits, so this bounds how many may contend.
const MAX_ATTEMPTS: u32 = 100;

/// Runs `change` and commits what it wrote, again if another call changed what it read.
/// `change` may run more than once, so it must have no other side effect.
///
/// # Errors
/// The failure of `change`, in which case nothing is written.
pub fn transact<T>(mut change: impl FnMut(&mut Transaction) -> Result<T>) -> Result<T> {
    for attempt in 0..MAX_ATTEMPTS {
        let mut transaction = Transaction::default();
        let output = change(&mut transaction)?;
        if transaction.is_read_only() {
            return Ok(output);
        }
        match spaces::commit(&transaction.steps) {
            Err(failure) if failure.code == Code::Conflict => {
                let backoff_ms = crate::call::random() as u32 % (4 * attempt + 1);
                crate::call::sleep(backoff_ms);
            }
            committed => return committed.map(|()| output),
        }
    }
    Err(Failure::new(
        Code::Busy,
        "other calls keep changing the same keys; try again",
    ))
}

/// Reads and writes that [`transact`] commits together. Reads do not see its own writes.
#[derive(Default)]
pub struct Transaction {
    steps: Vec<Change>,
    checked: HashSet<(u8, String)>,
}

impl Transaction {
    /// Reads a JSON value, which must then be unchanged at commit.
    ///
    /// # Errors
    /// `failed` when the value is not a `T`.
    pub fn get<T: DeserializeOwned>(&mut self, key: &str) -> Result<Option<T>> {
        self.get_in(Space::User, key)
    }

    /// As [`Self::get`], in that space.
    ///
    /// # Errors
    /// Also `denied` without the space's grant.
    pub fn get_in<T: DeserializeOwned>(&mut self, space: Space, name: &str) -> Result<Option<T>> {
        let key = key_in(space, name);
        let value = spaces::get(&key)?;
        let decoded = decode(name, value.as_deref());
        if self.checked.insert((space as u8, name.to_owned())) {
            self.steps.insert(0, Change::Check((key, value)));
        }
        decoded
    }

    /// Writes a value as JSON.
    ///
    /// # Errors
    /// `failed` when the value has no JSON form.
    pub fn put(&mut self, key: &str, value: &impl Serialize) -> Result<()> {
        self.put_in(Space::User, key, value)
    }

    /// As [`Self::put`], in that space.
    ///
    /// # Errors
    /// `failed` when the value has no JSON form.
    pub fn put_in(&mut self, space: Space, name: &str, value: &impl Serialize) -> Result<()> {
        self.put_bytes_in(space, name, serde_json::to_vec(value)?);
        Ok(())
    }

    /// Writes bytes as they are, for [`spaces::get`] to read.
    pub fn put_bytes_in(&mut self, space: Space, name: &str, bytes: Vec<u8>) {
        self.steps.push(Change::Put((key_in(space, name), bytes)));
    }

    /// Removes a key.
    pub fn delete(&mut self, key: &str) {
        self.delete_in(Space::User, key);
    }

    /// Removes a key of that space.
    pub fn delete_in(&mut self, space: Space, name: &str) {
        self.steps.push(Change::Delete(key_in(space, name)));
    }

    /// Sets the wake-up `name` to call one of this family's actions at `moment`.
    ///
    /// # Errors
    /// `failed` when the input has no JSON form.
    pub fn wake(
        &mut self,
        name: &str,
        moment: Moment,
        action: &str,
        input: &impl Serialize,
    ) -> Result<()> {
        self.wake_as(None, name, moment, action, input)
    }

    /// As [`Self::wake`]. With a handle, the wake-up has that authority in place of this call's.
    ///
    /// # Errors
    /// `failed` when the input has no JSON form.
    pub fn wake_as(
        &mut self,
        handle: Option<&str>,
        name: &str,
        moment: Moment,
        action: &str,
        input: &impl Serialize,
    ) -> Result<()> {
        let wakeup = Wakeup {
            moment,
            action: action.to_owned(),
            input: serde_json::to_string(input)?,
        };
        self.steps.push(Change::Wake(NamedWakeup {
            name: name.to_owned(),
            wakeup,
            authority: handle.map(str::to_owned),
        }));
        Ok(())
    }

    /// Removes the wake-up `name`, if it is set.
    pub fn cancel_wakeup(&mut self, name: &str) {
        self.steps.push(Change::CancelWakeup(name.to_owned()));
    }

    /// Publishes an event under one of the family's topics. The member `text` of its data is what a
    /// notice tells people.
    ///
    /// # Errors
    /// `failed` when the data has no JSON form.
    pub fn publish(&mut self, topic: &str, data: &impl Serialize) -> Result<()> {
        self.steps.push(Change::Publish(Publication {
            topic: topic.to_owned(),
            data: serde_json::to_string(data)?,
        }));
        Ok(())
    }

    fn is_read_only(&self) -> bool {
        self.steps
            .iter()
            .all(|step| matches!(step, Change::Check(_)))
    }
}
