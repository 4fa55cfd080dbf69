//! Quantities as people write them in profiles and on the command line.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::text::nearest;

/// Stores a type as the text that its `Display` and `FromStr` agree on.
macro_rules! stored_as_text {
    ($type:ty, $expecting:literal) => {
        impl Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                to.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                struct Text;
                impl serde::de::Visitor<'_> for Text {
                    type Value = $type;
                    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                        f.write_str($expecting)
                    }
                    fn visit_str<E: serde::de::Error>(self, text: &str) -> Result<$type, E> {
                        text.parse().map_err(E::custom)
                    }
                }
                from.deserialize_str(Text)
            }
        }
    };
}

fn unreadable(text: &str, what: &str, units: &[&str], suffix: &str) -> String {
    let text = text.trim();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let unit = if unit.is_empty() { None } else { nearest(unit, units.iter().copied()) };
    let unit = unit.unwrap_or(units[0]);
    match number.trim().parse::<f64>() {
        Ok(number) if (0.0..1e9).contains(&number) => {
            format!("\"{text}\" is not a {what}; did you mean \"{number} {unit}{suffix}\"?")
        }
        _ => format!("\"{text}\" is not a {what}; write a plain number and a unit, as in \"1.5 {unit}{suffix}\""),
    }
}

const BYTE_UNITS: [&str; 9] = ["MiB", "GiB", "KiB", "TiB", "MB", "GB", "kB", "TB", "B"];

/// An amount of memory or disk.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Bytes(pub u64);

impl Bytes {
    pub const fn mib(count: u64) -> Self {
        Self(count << 20)
    }

    /// A short form for people; `Display` is exact instead.
    pub fn rounded(self) -> String {
        bytesize::ByteSize(self.0).display().iec().to_string()
    }

    fn read(text: &str) -> Option<Self> {
        let text = text.trim();
        let size = text.parse::<bytesize::ByteSize>().ok()?;
        (text.ends_with(char::is_alphabetic) && size.0 < 1 << 60).then_some(Self(size.0))
    }
}

impl FromStr for Bytes {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        Self::read(text).ok_or_else(|| unreadable(text, "size", &BYTE_UNITS, ""))
    }
}

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let units = [(1 << 30, "GiB"), (1_000_000_000, "GB"), (1 << 20, "MiB"), (1_000_000, "MB"), (1 << 10, "KiB")];
        let exact = units.into_iter().find(|(size, _)| self.0 >= *size && self.0.is_multiple_of(*size));
        let (size, unit) = exact.unwrap_or((1, "B"));
        write!(f, "{} {unit}", self.0 / size)
    }
}
stored_as_text!(Bytes, "a size in quotes, such as \"512 MiB\"");

/// Bytes per second.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rate(pub Bytes);

impl FromStr for Rate {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        let (amount, per) = text.split_once('/').unwrap_or((text, ""));
        match Bytes::read(amount) {
            Some(bytes) if per.trim().eq_ignore_ascii_case("s") => Ok(Self(bytes)),
            _ => Err(unreadable(text, "rate", &BYTE_UNITS, "/s")),
        }
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/s", self.0)
    }
}
stored_as_text!(Rate, "a rate in quotes, such as \"40 MiB/s\"");

/// A length of time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span(pub Duration);

impl Span {
    /// Keeps every sum of a span and a clock reading far from overflow.
    const LONGEST: Duration = Duration::from_secs(366 * 24 * 3600);

    pub const fn ms(count: u64) -> Self {
        Self(Duration::from_millis(count))
    }

    pub fn as_ms(self) -> f64 {
        self.0.as_secs_f64() * 1e3
    }
}

impl FromStr for Span {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        match humantime::parse_duration(&text.trim().to_lowercase()) {
            Ok(span) if span <= Self::LONGEST => Ok(Self(span)),
            Ok(_) => Err(format!("\"{text}\" is too long; the longest duration is a year")),
            Err(_) => Err(unreadable(text, "duration", &["s", "ms", "min", "h", "us"], "")),
        }
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        humantime::format_duration(self.0).fmt(f)
    }
}
stored_as_text!(Span, "a duration in quotes, such as \"700ms\"");

/// A measured time in a few characters: `0.4 ms`, `85 ms`, `2.3 s`.
pub fn short_ms(ms: f64) -> String {
    match ms {
        ms if ms > 0.0 && ms < 0.95 => format!("{ms:.1} ms"),
        ms if ms < 999.5 => format!("{ms:.0} ms"),
        ms => format!("{:.1} s", ms / 1e3),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_and_spacing_of_a_unit_do_not_matter() {
        for text in ["40 MiB/s", "40MiB/s", "40 mib / S", " 40  MIB/s "] {
            assert_eq!(text.parse(), Ok(Rate(Bytes::mib(40))), "{text}");
        }
        for text in ["700ms", "700 ms", "700 MS", "0.7s"] {
            assert_eq!(text.parse(), Ok(Span::ms(700)), "{text}");
        }
    }

    #[test]
    fn a_bad_unit_gets_the_nearest_good_one() {
        assert!("4 GiG".parse::<Bytes>().unwrap_err().contains("\"4 GiB\""));
        assert!("40 MiB".parse::<Rate>().unwrap_err().contains("\"40 MiB/s\""));
        assert!("700 mss".parse::<Span>().unwrap_err().contains("\"700 ms\""));
    }

    #[test]
    fn a_number_without_a_unit_or_with_a_comma_is_refused() {
        assert!("4".parse::<Bytes>().is_err());
        assert!("1,5 GiB".parse::<Bytes>().is_err());
        assert!("700".parse::<Span>().is_err());
    }
}
