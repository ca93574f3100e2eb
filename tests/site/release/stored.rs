//! The files of a released site.

use std::collections::BTreeMap;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use flate2::read::GzDecoder;
use serde::Deserialize;
use serde_json::Value;
use sqlx::{Connection, PgConnection};

use crate::support::{Client, Servers, TestApp, files_under};

/// Everyone who asks a stored query, by the name that the stored answers use.
pub type Callers = BTreeMap<String, Client>;

pub struct Release {
    folder: PathBuf,
    pub site: Site,
}

/// What `site.json` says about the site.
#[derive(Deserialize)]
pub struct Site {
    /// The number of each account that signs in by phone.
    phones: BTreeMap<String, String>,
    /// The request with which the buyer signs in.
    password_sign_in: Value,
    /// The token of each API key.
    keys: BTreeMap<String, String>,
    ids: BTreeMap<String, String>,
    /// The parameters `from` and `to` that cover all of the site's sales.
    pub books_days: String,
    /// The redemption code of the order `order_paid`.
    pub unused_code: String,
    pub link_code: String,
}

impl Release {
    pub fn open(commit: &str) -> Self {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/site/release").join(commit);
        let site = serde_json::from_slice(&fs::read(folder.join("site.json")).unwrap()).unwrap();
        Self { folder, site }
    }

    pub fn path(&self, name: &str) -> String {
        self.folder.join(name).to_str().unwrap().to_owned()
    }

    pub fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn id(&self, name: &str) -> &str {
        &self.site.ids[name]
    }

    /// Replaces today's empty schema with the released database, which includes its read models.
    pub async fn load_database(&self, servers: &Servers) {
        let mut dump = String::new();
        GzDecoder::new(fs::File::open(self.path("database.sql.gz")).unwrap()).read_to_string(&mut dump).unwrap();
        servers.sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public").await;
        // The dump empties its session's search path, so it must not run on a connection of the pool.
        let mut connection = PgConnection::connect(&servers.stack.urls.database).await.unwrap();
        sqlx::raw_sql(&dump).execute(&mut connection).await.unwrap();
        connection.close().await.unwrap();
    }

    /// Pictures are files beside the database, so a dump does not hold them.
    pub fn copy_pictures(&self, servers: &Servers) {
        for file in files_under(&self.folder.join("pictures")) {
            let copy = servers.dir.path().join(file.strip_prefix(&self.folder).unwrap());
            fs::create_dir_all(copy.parent().unwrap()).unwrap();
            fs::copy(&file, &copy).unwrap();
        }
    }

    /// Checks that the password and each phone number still lead to the same account.
    pub async fn sign_in(&self, app: &TestApp) -> Callers {
        let mut callers = Callers::from([("anyone".to_owned(), app.anyone.clone())]);
        for (name, phone) in &self.site.phones {
            let session = app.cli_json(&["users", "create", "--phone", phone]).await;
            assert_eq!(session["id"], self.id(name), "the account of the {name}");
            callers.insert(name.clone(), app.anyone.signed_in(self.id(name), session["token"].as_str().unwrap()));
        }
        for (name, token) in &self.site.keys {
            callers.insert(name.clone(), app.anyone.signed_in(self.id(name), token));
        }
        let session = app.anyone.post("/v1/auth/sessions", self.site.password_sign_in.clone()).await.expect(201);
        assert_eq!(session["user"]["id"], self.id("buyer"));
        callers.insert("buyer".to_owned(), app.anyone.in_session(&session));
        callers
    }
}
