//! The resources of the `random` package.

use crate::spec::Type::{Flag, Integer, Text, TextList, TextMap};
use crate::spec::{Absent, Field, PackageSpec, Spec};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Bytes,
    Id,
    Integer,
    Password,
    Pet,
    Shuffle,
    String,
    Uuid,
    Uuid4,
    Uuid7,
}

impl Kind {
    pub(super) fn of(token: &str) -> Option<Self> {
        use Kind::*;
        let all = [Bytes, Id, Integer, Password, Pet, Shuffle, String, Uuid, Uuid4, Uuid7];
        all.into_iter().find(|kind| kind.spec().token == token)
    }

    pub(super) fn spec(self) -> &'static Spec {
        match self {
            Self::Bytes => &BYTES,
            Self::Id => &ID,
            Self::Integer => &INTEGER,
            Self::Password => &PASSWORD,
            Self::Pet => &PET,
            Self::Shuffle => &SHUFFLE,
            Self::String => &STRING,
            Self::Uuid => &UUID,
            Self::Uuid4 => &UUID4,
            Self::Uuid7 => &UUID7,
        }
    }
}

pub(crate) const PACKAGE: PackageSpec = PackageSpec {
    name: "random",
    version: "4.21.1",
    doc: "Random values that are drawn once and then kept in the state.",
    module_format: "(.*)(?:/[^/]*)",
    resources: &[&BYTES, &ID, &INTEGER, &PASSWORD, &PET, &SHUFFLE, &STRING, &UUID, &UUID4, &UUID7],
    functions: &[],
};

const KEEPERS: &[Field] =
    &[Field::optional("keepers", TextMap, "A change of any of these draws a new value.")];
const SEED: Field = Field::optional("seed", Text, "The same seed always gives the same result.");
const ON: Absent = Absent::Flag(true);
const ZERO: Absent = Absent::Integer(0);

const CHARACTERS: &[Field] = &[
    Field::required("length", Integer, "The number of characters."),
    Field::optional("lower", Flag, "Whether to use a to z. On by default.").or(ON),
    Field::optional("upper", Flag, "Whether to use A to Z. On by default.").or(ON),
    Field::optional("numeric", Flag, "Whether to use digits. On by default.").or(ON),
    Field::optional("number", Flag, "The older name of `numeric`.").or(ON),
    Field::optional("special", Flag, "Whether to use punctuation. On by default.").or(ON),
    Field::optional("overrideSpecial", Text, "The punctuation to use, in place of `!@#$%&*()-_=+[]{}<>:?`."),
    Field::optional("minLower", Integer, "The least number of lower-case letters.").or(ZERO),
    Field::optional("minUpper", Integer, "The least number of capitals.").or(ZERO),
    Field::optional("minNumeric", Integer, "The least number of digits.").or(ZERO),
    Field::optional("minSpecial", Integer, "The least number of punctuation marks.").or(ZERO),
];

const BYTES: Spec = Spec {
    token: "random:index/randomBytes:RandomBytes",
    doc: "Secret random bytes, for use as a key.",
    inputs: &[KEEPERS, &[Field::required("length", Integer, "The number of bytes.")]],
    results: &[
        Field::required("base64", Text, "The bytes in base64.").secret(),
        Field::required("hex", Text, "The bytes in hexadecimal.").secret(),
    ],
};

const ID: Spec = Spec {
    token: "random:index/randomId:RandomId",
    doc: "Random bytes that are no secret, for making names unique.",
    inputs: &[
        KEEPERS,
        &[
            Field::required("byteLength", Integer, "The number of bytes."),
            Field::optional("prefix", Text, "Put before each of the results."),
        ],
    ],
    results: &[
        Field::required("b64Std", Text, "The bytes in base64."),
        Field::required("b64Url", Text, "The bytes in base64 for URLs, without padding."),
        Field::required("dec", Text, "The bytes as a decimal number."),
        Field::required("hex", Text, "The bytes in hexadecimal."),
    ],
};

const INTEGER: Spec = Spec {
    token: "random:index/randomInteger:RandomInteger",
    doc: "A whole number from a range. Not fit for secrets.",
    inputs: &[
        KEEPERS,
        &[
            Field::required("min", Integer, "The lowest possible result."),
            Field::required("max", Integer, "The highest possible result."),
            SEED,
        ],
    ],
    results: &[Field::required("result", Integer, "The number.")],
};

const PASSWORD: Spec = Spec {
    token: "random:index/randomPassword:RandomPassword",
    doc: "A secret string of random characters.",
    inputs: &[KEEPERS, CHARACTERS],
    results: &[
        Field::required("result", Text, "The password.").secret(),
        Field::required("bcryptHash", Text, "A bcrypt hash of the password's first 72 bytes.").secret(),
    ],
};

const PET: Spec = Spec {
    token: "random:index/randomPet:RandomPet",
    doc: "A name that is easy to say, such as `brave-otter`. The name is the resource's id.",
    inputs: &[
        KEEPERS,
        &[
            Field::optional("length", Integer, "The number of words. Two by default.").or(Absent::Integer(2)),
            Field::optional("prefix", Text, "Put before the words."),
            Field::optional("separator", Text, "Put between the words. `-` by default.")
                .or(Absent::Text("-")),
        ],
    ],
    results: &[],
};

const SHUFFLE: Spec = Spec {
    token: "random:index/randomShuffle:RandomShuffle",
    doc: "A list of strings in a random order.",
    inputs: &[
        KEEPERS,
        &[
            Field::required("inputs", TextList, "The strings to shuffle."),
            Field::optional(
                "resultCount",
                Integer,
                "How many to return. Past the list's length, they repeat.",
            ),
            SEED,
        ],
    ],
    results: &[Field::required("results", TextList, "The shuffled strings.")],
};

const STRING: Spec = Spec {
    token: "random:index/randomString:RandomString",
    doc: "A string of random characters that is no secret.",
    inputs: &[KEEPERS, CHARACTERS],
    results: &[Field::required("result", Text, "The string.")],
};

const UUID: Spec = Spec {
    token: "random:index/randomUuid:RandomUuid",
    doc: "A random string in the form of a UUID.",
    inputs: &[KEEPERS],
    results: &[Field::required("result", Text, "The UUID.")],
};

const UUID4: Spec =
    Spec { token: "random:index/randomUuid4:RandomUuid4", doc: "A UUID of version 4.", ..UUID };

const UUID7: Spec = Spec {
    token: "random:index/randomUuid7:RandomUuid7",
    doc: "A UUID of version 7, which sorts by the time of its creation.",
    ..UUID
};
