//! JSON as WIT values, and back. Both ways use one form, so a result can be the next call's input.

use serde_json::{Map, Value, json};
use wasmtime::component::types::ComponentFunc;
use wasmtime::component::{Type, Val};

use super::names;
use crate::base::failure::{Failure, Result};

/// `input` has been checked against the manifest.
pub(super) fn arguments(
    function: &ComponentFunc,
    mut input: Map<String, Value>,
) -> Result<Vec<Val>> {
    let argument = |(name, kind): (&str, Type)| {
        let name = names::parameter(name);
        let value = input.swap_remove(&name).unwrap_or_default();
        from_json(value, &kind).ok_or_else(|| {
            Failure::invalid(format!(
                "{name} holds an empty character, or a number out of range"
            ))
        })
    };
    function.params().map(argument).collect()
}

fn from_json(mut value: Value, kind: &Type) -> Option<Val> {
    Some(match kind {
        Type::Bool => Val::Bool(value.as_bool()?),
        Type::U8 => Val::U8(value.as_u64()?.try_into().ok()?),
        Type::S8 => Val::S8(value.as_i64()?.try_into().ok()?),
        Type::U16 => Val::U16(value.as_u64()?.try_into().ok()?),
        Type::S16 => Val::S16(value.as_i64()?.try_into().ok()?),
        Type::U32 => Val::U32(value.as_u64()?.try_into().ok()?),
        Type::S32 => Val::S32(value.as_i64()?.try_into().ok()?),
        Type::U64 => Val::U64(value.as_u64()?),
        Type::S64 => Val::S64(value.as_i64()?),
        Type::Float32 => Val::Float32(value.as_f64()? as f32),
        Type::Float64 => Val::Float64(value.as_f64()?),
        Type::Char => Val::Char(value.as_str()?.chars().next()?),
        Type::String => Val::String(serde_json::from_value(value).ok()?),
        Type::Enum(_) => Val::Enum(serde_json::from_value(value).ok()?),
        Type::Flags(_) => Val::Flags(serde_json::from_value(value).ok()?),
        Type::Option(_) if value.is_null() => Val::Option(None),
        Type::Option(option) => Val::Option(Some(Box::new(from_json(value, &option.ty())?))),
        Type::List(list) => {
            let kind = list.ty();
            let items = value.as_array_mut()?.drain(..);
            Val::List(
                items
                    .map(|item| from_json(item, &kind))
                    .collect::<Option<_>>()?,
            )
        }
        Type::Record(record) => {
            let fields = record.fields().map(|field| {
                let member = take(&mut value, &names::member(field.name));
                Some((field.name.to_owned(), from_json(member, &field.ty)?))
            });
            Val::Record(fields.collect::<Option<_>>()?)
        }
        Type::Tuple(tuple) => {
            let items = tuple.types().enumerate().map(|(index, kind)| {
                from_json(take(&mut value, &names::tuple_member(index)), &kind)
            });
            Val::Tuple(items.collect::<Option<_>>()?)
        }
        Type::Variant(variant) => {
            let (name, data) = case(value)?;
            let kind = variant.cases().find(|case| case.name == name)?.ty;
            Val::Variant(name, case_data(data, kind)?)
        }
        Type::Result(result) => Val::Result(match case(value)? {
            (name, data) if name == "ok" => Ok(case_data(data, result.ok())?),
            (_, data) => Err(case_data(data, result.err())?),
        }),
        _ => return None,
    })
}

fn take(object: &mut Value, name: &str) -> Value {
    object.get_mut(name).map(Value::take).unwrap_or_default()
}

/// A case's name and its data.
fn case(value: Value) -> Option<(String, Value)> {
    match value {
        Value::String(name) => Some((name, Value::Null)),
        Value::Object(members) => members.into_iter().next(),
        _ => None,
    }
}

fn case_data(data: Value, kind: Option<Type>) -> Option<Option<Box<Val>>> {
    match kind {
        Some(kind) => Some(Some(Box::new(from_json(data, &kind)?))),
        None => Some(None),
    }
}

pub(super) fn to_json(value: Val) -> Value {
    match value {
        Val::Bool(value) => value.into(),
        Val::U8(number) => number.into(),
        Val::S8(number) => number.into(),
        Val::U16(number) => number.into(),
        Val::S16(number) => number.into(),
        Val::U32(number) => number.into(),
        Val::S32(number) => number.into(),
        Val::U64(number) => number.into(),
        Val::S64(number) => number.into(),
        // By way of its digits, or 0.1 would become 0.10000000149011612.
        Val::Float32(number) => number.to_string().parse::<f64>().ok().into(),
        Val::Float64(number) => number.into(),
        Val::Char(character) => character.to_string().into(),
        Val::String(text) | Val::Enum(text) => text.into(),
        Val::Flags(names) => names.into(),
        Val::Option(value) => value.map(|value| to_json(*value)).unwrap_or_default(),
        Val::List(items) => items.into_iter().map(to_json).collect(),
        Val::Record(fields) => {
            let fields = fields.into_iter();
            fields
                .map(|(name, field)| (names::member(&name), to_json(field)))
                .collect()
        }
        Val::Tuple(items) => {
            let items = items.into_iter().enumerate();
            items
                .map(|(index, item)| (names::tuple_member(index), to_json(item)))
                .collect()
        }
        Val::Variant(name, data) => case_to_json(&name, data),
        Val::Result(Ok(data)) => case_to_json("ok", data),
        Val::Result(Err(data)) => case_to_json("err", data),
        // No action returns one of the others.
        _ => Value::Null,
    }
}

fn case_to_json(name: &str, data: Option<Box<Val>>) -> Value {
    match data {
        Some(data) => json!({name: to_json(*data)}),
        None => name.into(),
    }
}
