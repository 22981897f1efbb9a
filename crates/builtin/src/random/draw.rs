//! Where a random resource's value comes from: the system's generator, a seed, or an import id.

use std::time::SystemTime;

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine as _};
use num_bigint::BigUint;
use plumb_core::{Diagnostic, Properties, Value, props};
use plumb_engine::ProviderError;
use plumb_engine::provider::ProviderResult;
use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};
use uuid::Uuid;

use super::plan::{CLASSES, members};
use super::seeded::Seeded;
use super::specs::Kind;
use crate::codes;
use crate::spec::Read;

const BCRYPT_COST: u32 = 10;

/// A resource's id, and the outputs that are not inputs.
pub(super) struct Drawn {
    pub id: String,
    pub results: Properties,
}

/// `plan` has been checked, and holds no unknowns.
pub(super) fn draw(kind: Kind, plan: &Properties) -> ProviderResult<Drawn> {
    let count = |name| plan.integer(name).unwrap_or_default() as usize;
    Ok(match kind {
        Kind::Bytes => bytes(&random_bytes(count("length"))),
        Kind::Id => id(plan.text("prefix").unwrap_or_default(), &random_bytes(count("byteLength"))),
        Kind::Integer => integer(draw_integer(plan)),
        Kind::Password => password(&characters(plan))?,
        Kind::Pet => Drawn { id: pet(plan), results: Properties::new() },
        Kind::Shuffle => Drawn { id: "-".into(), results: props! { "results": shuffle(plan) } },
        Kind::String => text(characters(plan)),
        Kind::Uuid | Kind::Uuid4 => text(Uuid::new_v4().to_string()),
        Kind::Uuid7 => {
            let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
            text(uuid::Builder::from_unix_timestamp_millis(now, &rand::random()).into_uuid().to_string())
        }
    })
}

/// The inputs and the value that an import id stands for. The id may be a secret, so no error repeats it.
pub(super) fn import(kind: Kind, given: &str) -> ProviderResult<(Properties, Drawn)> {
    let length = || props! { "length": given.chars().count() };
    let (imported, form) = match kind {
        Kind::Password => return Ok((length(), password(given)?)),
        Kind::String => return Ok((length(), text(given.to_owned()))),
        Kind::Pet | Kind::Shuffle => {
            let message = format!("a `{}` cannot be imported", kind.spec().token);
            let refusal = Diagnostic::error(codes::INVALID_RANDOM_IMPORT, message);
            return Err(refusal.remedy("write the value that you have into the program instead").into());
        }
        Kind::Bytes => (import_bytes(given), "the bytes in base64"),
        Kind::Id => (import_id(given), "`<b64Url>` or `<prefix>,<b64Url>`"),
        Kind::Integer => (import_integer(given), "`<result>,<min>,<max>` or `<result>,<min>,<max>,<seed>`"),
        Kind::Uuid | Kind::Uuid4 | Kind::Uuid7 => {
            (Uuid::try_parse(given).ok().map(|uuid| (Properties::new(), text(uuid.to_string()))), "the UUID")
        }
    };
    imported.ok_or_else(|| {
        Diagnostic::error(codes::INVALID_RANDOM_IMPORT, "the import id is not in the right form")
            .remedy(format!("give {form}"))
            .into()
    })
}

fn import_bytes(given: &str) -> Option<(Properties, Drawn)> {
    let decoded = BASE64_STANDARD.decode(given).ok()?;
    Some((props! { "length": decoded.len() }, bytes(&decoded)))
}

fn import_id(given: &str) -> Option<(Properties, Drawn)> {
    let (prefix, encoded) = given.rsplit_once(',').unwrap_or(("", given));
    let decoded = BASE64_URL_SAFE_NO_PAD.decode(encoded).ok()?;
    let mut inputs = props! { "byteLength": decoded.len() };
    inputs.extend((!prefix.is_empty()).then(|| ("prefix".to_owned(), prefix.into())));
    Some((inputs, id(prefix, &decoded)))
}

fn import_integer(given: &str) -> Option<(Properties, Drawn)> {
    let mut parts = given.splitn(4, ',');
    let mut number = || parts.next()?.parse::<i64>().ok();
    let (result, min, max) = (number()?, number()?, number()?);
    let mut inputs = props! { "min": min, "max": max };
    inputs.extend(parts.next().map(|seed| ("seed".to_owned(), seed.into())));
    Some((inputs, integer(result)))
}

fn random_bytes(length: usize) -> Vec<u8> {
    rand::random_iter().take(length).collect()
}

/// Pulumi's plugin makes the bytes themselves the id. An id is never encrypted, so this one is unrelated to them.
fn bytes(bytes: &[u8]) -> Drawn {
    let results = props! { "base64": BASE64_STANDARD.encode(bytes), "hex": hex::encode(bytes) };
    Drawn { id: Uuid::new_v4().to_string(), results }
}

fn id(prefix: &str, bytes: &[u8]) -> Drawn {
    let id = BASE64_URL_SAFE_NO_PAD.encode(bytes);
    let forms = [
        ("b64Std", BASE64_STANDARD.encode(bytes)),
        ("b64Url", id.clone()),
        ("dec", BigUint::from_bytes_be(bytes).to_string()),
        ("hex", hex::encode(bytes)),
    ];
    Drawn {
        id,
        results: forms.map(|(name, form)| (name.into(), Value::from(format!("{prefix}{form}")))).into(),
    }
}

fn integer(result: i64) -> Drawn {
    Drawn { id: result.to_string(), results: props! { "result": result } }
}

fn text(result: String) -> Drawn {
    Drawn { results: props! { "result": result }, id: result }
}

fn password(password: &str) -> ProviderResult<Drawn> {
    let hash = bcrypt::hash_with_salt(password, BCRYPT_COST, rand::random())
        .map_err(|error| ProviderError::refused(format!("the password could not be hashed: {error}")))?;
    let hash = hash.format_for_version(bcrypt::Version::TwoA);
    Ok(Drawn { id: "none".into(), results: props! { "result": password, "bcryptHash": hash } })
}

fn seeded(plan: &Properties) -> Option<Seeded> {
    plan.text("seed").filter(|seed| !seed.is_empty()).map(Seeded::new)
}

fn draw_integer(plan: &Properties) -> i64 {
    let [min, max] = ["min", "max"].map(|name| plan.integer(name).unwrap_or_default());
    match seeded(plan) {
        Some(mut seeded) => min + seeded.below(max.abs_diff(min) + 1).cast_signed(),
        None => rand::rng().random_range(min..=max),
    }
}

/// Whole shuffles one after another, so that no item repeats before all have appeared.
fn shuffle(plan: &Properties) -> Vec<&str> {
    let items = plan.texts("inputs").unwrap_or_default();
    let count = plan.integer("resultCount").map_or(items.len(), |count| count as usize);
    let mut seeded = seeded(plan);
    let one_shuffle = |_| match &mut seeded {
        Some(seeded) => seeded.permutation(items.len()),
        None => rand::seq::index::sample(&mut rand::rng(), items.len(), items.len()).into_vec(),
    };
    (0..count).flat_map(one_shuffle).take(count).map(|index| items[index]).collect()
}

fn characters(plan: &Properties) -> String {
    let mut rng = rand::rng();
    let (mut drawn, mut pool) = (Vec::<char>::new(), Vec::new());
    for (allowed, minimum, usual) in CLASSES {
        let members: Vec<char> = members(plan, allowed, usual).chars().collect();
        drawn.extend((0..plan.integer(minimum).unwrap_or_default()).filter_map(|_| members.choose(&mut rng)));
        if plan.flag(allowed) == Some(true) {
            pool.extend(members);
        }
    }
    let length = plan.integer("length").unwrap_or_default() as usize;
    drawn.extend((drawn.len()..length).filter_map(|_| pool.choose(&mut rng)));
    drawn.shuffle(&mut rng);
    drawn.into_iter().collect()
}

fn pet(plan: &Properties) -> String {
    let lists = petname::Petnames::small();
    let word = |from_end| match from_end {
        0 => &lists.nouns,
        1 => &lists.adjectives,
        _ => &lists.adverbs,
    };
    let words = (0..plan.integer("length").unwrap_or_default()).rev();
    let words = words.filter_map(|from_end| word(from_end).choose(&mut rand::rng()).copied());
    let prefix = plan.text("prefix").filter(|prefix| !prefix.is_empty());
    prefix.into_iter().chain(words).collect::<Vec<_>>().join(plan.text("separator").unwrap_or_default())
}
