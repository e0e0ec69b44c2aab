//! Reads stored values. A value that is not of its type is an error that names its key.

use serde::de::DeserializeOwned;

use crate::spaces::{self, Key, Space};
use crate::storage::Item;
use crate::{Failure, Result, storage};

/// The JSON value stored under `key`.
///
/// # Errors
/// `failed` when the value is not a `T`.
pub fn load<T: DeserializeOwned>(key: &str) -> Result<Option<T>> {
    decode(key, storage::get(key)?.as_deref())
}

/// As [`storage::load`], in that space.
///
/// # Errors
/// Also `denied` without the space's grant.
pub fn load_from<T: DeserializeOwned>(space: Space, name: &str) -> Result<Option<T>> {
    decode(name, spaces::get(&key_in(space, name))?.as_deref())
}

/// The JSON values of that space whose names start with `prefix`, by name.
///
/// # Errors
/// As [`spaces::load_from`].
pub fn load_all<T: DeserializeOwned>(space: Space, prefix: &str) -> Result<Vec<T>> {
    let prefix = key_in(space, prefix);
    let mut values = Vec::new();
    let mut after = None;
    loop {
        let mut page = spaces::scan(&prefix, after.as_deref(), u32::MAX)?;
        for item in &page {
            values.extend(decode(&item.key, Some(&item.value))?);
        }
        let Some(last) = page.pop() else {
            return Ok(values);
        };
        after = Some(last.key);
    }
}

pub(crate) fn key_in(space: Space, name: &str) -> Key {
    let name = name.to_owned();
    Key { space, name }
}

/// Every item whose key starts with `prefix`, by key.
///
/// # Errors
/// `denied` without the `storage` grant.
pub fn scan_all(prefix: &str) -> Result<Vec<Item>> {
    let mut items: Vec<Item> = Vec::new();
    loop {
        let after = items.last().map(|item| item.key.as_str());
        let page = storage::scan(prefix, after, u32::MAX)?;
        if page.is_empty() {
            return Ok(items);
        }
        items.extend(page);
    }
}

pub(crate) fn decode<T: DeserializeOwned>(key: &str, value: Option<&[u8]>) -> Result<Option<T>> {
    let decoded = value.map(serde_json::from_slice).transpose();
    decoded.map_err(|error| Failure::failed(format!("the stored value {key} is damaged: {error}")))
}
