//! A WIT type as the type of a parameter.

use serde_json::Number;
use wasmtime::component::Type;

use super::names;
use crate::rules::manifest::{Kind, Parameter, ValueType};

/// None if JSON cannot hold it, as with a resource or a stream.
pub(super) fn parameter(name: String, kind: &Type) -> Option<Parameter> {
    let mut value_type = value_type(kind)?;
    let is_optional = std::mem::take(&mut value_type.nullable);
    Some(Parameter::new(name, value_type, !is_optional))
}

pub(super) fn value_type(kind: &Type) -> Option<ValueType> {
    Some(match kind {
        Type::Bool => ValueType::of(Kind::Boolean),
        Type::U8 => integer(u8::MIN, u8::MAX),
        Type::S8 => integer(i8::MIN, i8::MAX),
        Type::U16 => integer(u16::MIN, u16::MAX),
        Type::S16 => integer(i16::MIN, i16::MAX),
        Type::U32 => integer(u32::MIN, u32::MAX),
        Type::S32 => integer(i32::MIN, i32::MAX),
        Type::U64 => integer(u64::MIN, u64::MAX),
        Type::S64 => integer(i64::MIN, i64::MAX),
        Type::Float32 | Type::Float64 => ValueType::of(Kind::Number),
        Type::Char => text(Some(1)),
        Type::String => text(None),
        Type::List(list) => list_of(value_type(&list.ty())?),
        Type::Flags(flags) => list_of(one_of(flags.names())),
        Type::Enum(cases) => one_of(cases.names()),
        Type::Option(option) => ValueType {
            nullable: true,
            ..value_type(&option.ty())?
        },
        Type::Record(record) => {
            let fields = record.fields();
            object(fields.map(|field| parameter(names::member(field.name), &field.ty)))?
        }
        Type::Tuple(tuple) => {
            let items = tuple.types().enumerate();
            object(items.map(|(index, kind)| parameter(names::tuple_member(index), &kind)))?
        }
        Type::Variant(cases) => variant(cases.cases().map(|case| (case.name, case.ty)))?,
        Type::Result(result) => variant([("ok", result.ok()), ("err", result.err())])?,
        _ => return None,
    })
}

fn integer(minimum: impl Into<Number>, maximum: impl Into<Number>) -> ValueType {
    ValueType {
        minimum: Some(minimum.into()),
        maximum: Some(maximum.into()),
        ..ValueType::of(Kind::Integer)
    }
}

fn text(max_length: Option<usize>) -> ValueType {
    ValueType {
        verbatim: true,
        max_length,
        ..ValueType::of(Kind::String)
    }
}

fn list_of(item: ValueType) -> ValueType {
    ValueType {
        verbatim: true,
        items: Some(Box::new(item)),
        ..ValueType::of(Kind::List)
    }
}

fn one_of<'a>(values: impl Iterator<Item = &'a str>) -> ValueType {
    ValueType {
        values: values.map(str::to_owned).collect(),
        ..ValueType::of(Kind::Enum)
    }
}

fn object(members: impl Iterator<Item = Option<Parameter>>) -> Option<ValueType> {
    Some(ValueType {
        properties: members.collect::<Option<_>>()?,
        ..ValueType::of(Kind::Object)
    })
}

fn variant<'a>(cases: impl IntoIterator<Item = (&'a str, Option<Type>)>) -> Option<ValueType> {
    let mut variant = ValueType::of(Kind::Variant);
    for (name, data) in cases {
        match data {
            Some(data) => {
                let case = Parameter::new(name.to_owned(), value_type(&data)?, false);
                variant.properties.push(case);
            }
            None => variant.values.push(name.to_owned()),
        }
    }
    Some(variant)
}
