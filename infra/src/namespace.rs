//! The name that keeps a site apart from others in a shared Redis, NATS or search server.

use std::str::FromStr;
use std::sync::Arc;

const MAX_CHARS: usize = 32;

/// The default is no namespace.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Namespace(Option<Arc<str>>);

impl Namespace {
    pub fn name(&self) -> Option<&str> {
        self.0.as_deref()
    }

    /// What the names of keys, subjects and indexes begin with: `plaza`, or `plaza-NAMESPACE`.
    pub(crate) fn prefix(&self) -> String {
        self.0.as_ref().map_or("plaza".to_owned(), |name| format!("plaza-{name}"))
    }

    pub(crate) fn subject(&self, name: &str) -> String {
        format!("{}.{name}", self.prefix())
    }

    /// Such as `PLAZA_EVENTS`, or `PLAZA-STAGING_EVENTS`.
    pub(crate) fn stream(&self, name: &str) -> String {
        format!("{}_{name}", self.prefix()).to_ascii_uppercase()
    }
}

impl FromStr for Namespace {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        let name = typed.trim().to_ascii_lowercase();
        if name.len() > MAX_CHARS || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte)) {
            return Err(format!("must be up to {MAX_CHARS} letters, digits, hyphens and underscores, such as staging"));
        }
        Ok(Self((!name.is_empty()).then(|| name.into())))
    }
}
