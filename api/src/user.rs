//! A user's own view of their account, as it appears in the answers of both routers.

use plaza_domain::time::Time;
use serde::Serialize;
use utoipa::ToSchema;
use uuid::Uuid;

#[derive(Clone, Serialize, ToSchema)]
pub struct Me {
    pub id: Uuid,
    /// `user`, `admin`, `finance`, `support` or `moderator`. While I am suspended it is `user`.
    pub role: &'static str,
    pub name: Option<String>,
    /// `zh` or `en`, if I have chosen one.
    pub language: Option<&'static str>,
    pub username: Option<String>,
    /// In E.164.
    pub phone: Option<String>,
    pub email: Option<String>,
    /// The notifications that I also get by mail.
    pub mail_topics: Vec<String>,
    pub has_password: bool,
    pub has_wechat: bool,
    /// Whether signing in needs a code from an authenticator app.
    pub has_totp: bool,
    pub recovery_codes_left: usize,
    /// The version of the site's terms that I have accepted.
    pub terms_version: Option<u32>,
    pub privacy_version: Option<u32>,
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
        let plaza_identity::User {
            id,
            role,
            name,
            language,
            username,
            phone,
            avatar_id,
            suspended,
            created_at,
            email,
            mail_topics,
            password_hash,
            has_wechat,
            has_totp,
            recovery_codes_left,
            accepted,
            ..
        } = user;
        let avatar_url = crate::picture::avatar_url(id, avatar_id);
        Self {
            id: id.0,
            role: if suspended { plaza_domain::Role::User } else { role }.into(),
            name,
            language: language.map(Into::into),
            username,
            phone,
            email,
            mail_topics,
            has_password: password_hash.is_some(),
            has_wechat,
            has_totp,
            recovery_codes_left,
            terms_version: accepted.terms_version,
            privacy_version: accepted.privacy_version,
            avatar_url,
            suspended,
            version,
            created_at,
        }
    }
}

#[derive(Serialize, ToSchema)]
pub struct TotpSetup {
    /// In base32, to type into an app.
    pub secret: String,
    /// The same as an `otpauth:` address, for a QR code.
    pub uri: String,
}

impl TotpSetup {
    pub(crate) fn new(secret: &plaza_identity::TotpSecret, user: &plaza_identity::User, site_name: &str) -> Self {
        let known_as = user.username.clone().or(user.phone.clone()).unwrap_or_else(|| user.id.to_string());
        let site_name = String::from_iter(site_name.chars().take(40));
        Self { secret: secret.in_base32(), uri: secret.uri(&site_name, &known_as) }
    }
}
