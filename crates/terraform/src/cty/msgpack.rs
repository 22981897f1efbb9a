//! The MessagePack form in which values cross the plugin protocol.

use plumb_core::CollectMap;
use plumb_core::value::MAX_DEPTH;
use rmpv::Value as Pack;

use super::{Cty, Number};
use crate::schema::Type;

pub fn encode(value: &Cty) -> Vec<u8> {
    let mut bytes = Vec::new();
    // Writing to memory cannot fail.
    rmpv::encode::write_value(&mut bytes, &pack(value)).ok();
    bytes
}

fn pack(value: &Cty) -> Pack {
    match value {
        Cty::Null => Pack::Nil,
        Cty::Unknown => Pack::Ext(0, vec![0]),
        Cty::Bool(flag) => Pack::from(*flag),
        // Digits, not a double: a provider reads 0.1 from state at 512 bits, and must find the two equal.
        Cty::Number(number) => number.to_i64().map_or_else(|| number.as_str().into(), Pack::from),
        Cty::String(text) => text.as_str().into(),
        Cty::List(items) | Cty::Set(items) => items.iter().map(pack).collect(),
        Cty::Map(entries) => {
            Pack::Map(entries.iter().map(|(key, entry)| (key.as_str().into(), pack(entry))).collect())
        }
        Cty::Dynamic(type_json, inner) => Pack::Array(vec![type_json.as_bytes().into(), pack(inner)]),
    }
}

/// `None` means that the bytes are no value of this type. No bytes at all are a null.
pub fn decode(mut bytes: &[u8], ty: &Type) -> Option<Cty> {
    if bytes.is_empty() {
        return Some(Cty::Null);
    }
    // The reader counts two levels for each array or map.
    unpack(rmpv::decode::read_value_with_max_depth(&mut bytes, 2 * MAX_DEPTH).ok()?, ty)
}

fn unpack(packed: Pack, ty: &Type) -> Option<Cty> {
    let each =
        |items: Vec<Pack>, ty: &Type| items.into_iter().map(|item| unpack(item, ty)).collect::<Option<_>>();
    Some(match (packed, ty) {
        (Pack::Nil, _) => Cty::Null,
        // Extensions other than 0 say what is known of an unknown value, which Plumb has no use for.
        (Pack::Ext(..), _) => Cty::Unknown,
        (Pack::Boolean(flag), Type::Bool) => Cty::Bool(flag),
        (Pack::String(text), Type::String) => Cty::String(String::from_utf8_lossy(text.as_bytes()).into()),
        (Pack::String(digits), Type::Number) => Cty::Number(Number::parse(digits.as_str()?)?),
        (Pack::Integer(whole), Type::Number) => Cty::Number(Number::parse(&whole.to_string())?),
        (float, Type::Number) => Cty::Number(Number::from_f64(float.as_f64()?)?),
        (Pack::Array(items), Type::List(element)) => Cty::List(each(items, element)?),
        (Pack::Array(items), Type::Set(element)) => Cty::Set(each(items, element)?),
        (Pack::Array(items), Type::Tuple(types)) if items.len() == types.len() => {
            Cty::List(items.into_iter().zip(types).map(|(item, ty)| unpack(item, ty)).collect::<Option<_>>()?)
        }
        (Pack::Map(entries), Type::Map(element)) => unpack_entries(entries, |_| Some(element))?,
        (Pack::Map(entries), Type::Object(object)) => {
            unpack_entries(entries, |name| Some(&object.field(name)?.ty))?
        }
        (Pack::Array(pair), Type::Dynamic) => {
            let [type_json, inner] = <[Pack; 2]>::try_from(pair).ok()?;
            let type_json = type_json.as_slice()?;
            match unpack(inner, &Type::parse(type_json)?)? {
                bare @ (Cty::Null | Cty::Unknown) => bare,
                inner => Cty::Dynamic(String::from_utf8_lossy(type_json).into(), Box::new(inner)),
            }
        }
        _ => return None,
    })
}

fn unpack_entries<'a>(entries: Vec<(Pack, Pack)>, type_of: impl Fn(&str) -> Option<&'a Type>) -> Option<Cty> {
    let entries = entries.into_iter().map(|(key, entry)| {
        let key = key.as_str()?;
        Some((key.to_owned(), unpack(entry, type_of(key)?)?))
    });
    entries.collect_map::<Option<_>>().map(Cty::Map)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn number(text: &str) -> Cty {
        Cty::Number(Number::parse(text).unwrap())
    }

    #[test]
    fn values_have_their_documented_bytes() {
        assert_eq!(encode(&Cty::Unknown), [0xd4, 0, 0]);
        assert_eq!(encode(&number("5")), [5]);
        assert_eq!(encode(&number("0.1")), b"\xa30.1");
        assert_eq!(
            encode(&Cty::Dynamic(r#""bool""#.into(), Cty::Bool(true).into())),
            b"\x92\xc4\x06\"bool\"\xc3"
        );
    }

    #[test]
    fn a_value_survives_a_round_trip() {
        let ty = br#"["object",{"any":"dynamic","set":["set","number"],"pair":["tuple",["string","bool"]]}]"#;
        let value = Cty::Map(
            [
                (
                    "any".into(),
                    Cty::Dynamic(r#"["list","string"]"#.into(), Cty::List(vec!["é".into()]).into()),
                ),
                ("set".into(), Cty::Set(vec![number("18446744073709551617"), number("-1"), Cty::Unknown])),
                ("pair".into(), Cty::List(vec![Cty::Null, Cty::Bool(false)])),
            ]
            .into(),
        );
        assert_eq!(decode(&encode(&value), &Type::parse(ty).unwrap()), Some(value));
    }

    #[test]
    fn doubles_and_refined_unknowns_are_read() {
        assert_eq!(decode(b"\xcb\x3f\xf8\0\0\0\0\0\0", &Type::Number), Some(number("1.5")));
        assert_eq!(decode(&[0xc7, 3, 12, 0x81, 1, 0xc2], &Type::String), Some(Cty::Unknown));
    }

    #[test]
    fn bytes_of_another_type_or_nested_too_deep_are_refused() {
        assert_eq!(decode(&[0xc3], &Type::String), None);
        assert_eq!(decode(&[0x92], &Type::Dynamic), None);
        assert_eq!(decode(&[0x91; 100_000], &Type::Dynamic), None);
    }
}
