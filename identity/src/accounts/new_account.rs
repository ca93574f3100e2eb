//! An account that is about to be opened.

use plaza_domain::text::optional_line;
use plaza_domain::{Invalid, Role, UserId};
use uuid::Uuid;

use crate::{Password, Phone, Result, Username};

const MAX_NAME_CHARS: usize = 100;

pub struct NewAccount {
    pub(super) id: UserId,
    pub(super) role: Role,
    pub(super) name: Option<String>,
    pub(super) phone: Option<Phone>,
    pub(super) login: Option<(Username, String)>,
}

impl NewAccount {
    /// One that can be used only through the token that it is opened with.
    pub fn new(role: Role) -> Self {
        Self { id: UserId(Uuid::now_v7()), role, name: None, phone: None, login: None }
    }

    pub fn id(&self) -> UserId {
        self.id
    }

    pub fn named(self, typed: Option<&str>) -> Result<Self, Invalid> {
        Ok(Self { name: name(typed)?, ..self })
    }

    pub fn with_phone(self, phone: Phone) -> Self {
        Self { phone: Some(phone), ..self }
    }

    pub async fn with_password(self, username: Username, password: Password) -> Result<Self> {
        Ok(Self { login: Some((username, password.hash().await?)), ..self })
    }
}

pub(super) fn name(typed: Option<&str>) -> Result<Option<String>, Invalid> {
    optional_line("name", typed, MAX_NAME_CHARS)
}
