//! The one hash that names shaders and compares dumps.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use std::fmt;
use twox_hash::XxHash3_64;

/// XXH3-64. Stored as 16 hex digits, since many JSON readers round large numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Hash(pub u64);

/// Names a shader in the record of another.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ShaderId {
    pub name: String,
    pub hash: Hash,
}

impl Hash {
    pub fn of(bytes: &[u8]) -> Self {
        Self(XxHash3_64::oneshot(bytes))
    }

    /// Chains `bytes` on, so that `("ab", "c")` and `("a", "bc")` differ.
    #[must_use]
    pub fn and(self, bytes: &[u8]) -> Self {
        Self(XxHash3_64::oneshot_with_seed(self.0, bytes))
    }

    pub fn of_shader(input: &[u8], variant: Option<&str>) -> Self {
        match variant {
            Some(variant) => Self::of(variant.as_bytes()).and(input),
            None => Self::of(input),
        }
    }

    /// Eight hex digits, to tell two names apart.
    pub fn short(self) -> String {
        format!("{:08x}", self.0 >> 32)
    }
}

impl fmt::Display for Hash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl Serialize for Hash {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Hash {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Hex;
        impl de::Visitor<'_> for Hex {
            type Value = Hash;
            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("16 hex digits")
            }
            fn visit_str<E: de::Error>(self, text: &str) -> Result<Hash, E> {
                u64::from_str_radix(text, 16)
                    .map(Hash)
                    .map_err(|_| E::invalid_value(de::Unexpected::Str(text), &self))
            }
        }
        deserializer.deserialize_str(Hex)
    }
}
