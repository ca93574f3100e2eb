//! A user's own view of their account, as it appears in the answers of both routers.

use plaza_domain::time::Time;
use serde::Serialize;
use utoipa::ToSchema;
use uuid::Uuid;

#[derive(Clone, Serialize, ToSchema)]
pub struct Me {
    pub id: Uuid,
    /// `user` or `admin`. While I am suspended it is `user`.
    pub role: &'static str,
    pub name: Option<String>,
    /// `zh` or `en`, if I have chosen one.
    pub language: Option<&'static str>,
    pub username: Option<String>,
    /// In E.164.
    pub phone: Option<String>,
    /// A path on this site.
    pub avatar_url: Option<String>,
    /// If so, others do not see me, I have no role, and I cannot post, like, follow or report.
    pub suspended: bool,
    /// Changes with every edit. Send it as `If-Match`, so that an edit cannot undo one that you have not seen.
    pub version: i64,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Time,
}

impl From<plaza_identity::User> for Me {
    fn from(user: plaza_identity::User) -> Self {
        let version = user.edit_version();
        let plaza_identity::User { id, role, name, language, username, phone, avatar_id, suspended, created_at } = user;
        let avatar_url = crate::picture::avatar_url(id, avatar_id);
        Self {
            id: id.0,
            role: if suspended { plaza_domain::Role::User } else { role }.into(),
            name,
            language: language.map(Into::into),
            username,
            phone,
            avatar_url,
            suspended,
            version,
            created_at,
        }
    }
}
