//! What a public site needs: scheduled backups, `doctor`'s checks of them and of the proxy, and the manual.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;

use crate::process::plaza;
use crate::support::{Servers, TestApp};

/// Makes a key pair. Returns the flags that name its public key and its private key.
fn new_key(file: &str) -> [String; 2] {
    let keygen = |arguments: [&str; 2]| Command::new("age-keygen").args(arguments).output().unwrap().stdout;
    keygen(["-o", file]);
    let public_key = String::from_utf8(keygen(["-y", file])).unwrap();
    [format!("--backup-recipients={}", public_key.trim()), format!("--identity={file}")]
}

/// Runs a command with the folder `backups` for backups and for temporary files.
async fn run(dir: &Path, arguments: &[&str]) -> Output {
    let folder = dir.join("backups");
    fs::create_dir_all(&folder).unwrap();
    let mut command = plaza(dir);
    command.args(arguments).arg("--json").env("PLAZA_BACKUP_DIR", &folder).env("TMPDIR", &folder);
    tokio::task::spawn_blocking(move || command.output().unwrap()).await.unwrap()
}

async fn back_up(dir: &Path, key: &str) -> PathBuf {
    let output = run(dir, &["backup", "--scheduled", key, "--backup-keep=2"]).await;
    assert!(output.status.success(), "{output:?}");
    serde_json::from_slice::<Value>(&output.stdout).unwrap()["file"].as_str().unwrap().into()
}

async fn assert_fails(dir: &Path, arguments: &[&str], cause: &str) {
    let output = run(dir, arguments).await;
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success() && said.contains(cause) && !said.contains("SECRET-KEY"), "{said}");
}

/// Asserts that `doctor` has a finding that begins with each of these subjects and levels, and contains the text.
async fn assert_finds(dir: &Path, flags: &[&str], expected: &[(&str, &str)]) {
    let output = run(dir, &[&["doctor"], flags].concat()).await;
    let result: Value = serde_json::from_slice(&output.stdout).unwrap();
    for (kind, text) in expected {
        let is_it = |finding: &Value| {
            let [subject, level, detail] = ["subject", "level", "detail"].map(|name| finding[name].as_str().unwrap());
            format!("{subject} {level}") == *kind && detail.contains(text)
        };
        assert!(result["findings"].as_array().unwrap().iter().any(is_it), "no {kind} with \"{text}\" in {result}");
    }
}

fn files(dir: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(dir.join("backups")).unwrap().map(|entry| entry.unwrap().path());
    let mut paths: Vec<_> = paths.filter(|path| !path.ends_with(".lock")).collect();
    paths.sort();
    paths
}

/// Returns the path that the backup would have if it had been made in another year.
fn in_year(backup: &Path, year: u32) -> PathBuf {
    backup.with_file_name(format!("{year}{}", &backup.file_name().unwrap().to_str().unwrap()[4..]))
}

#[tokio::test]
async fn only_a_whole_new_backup_of_the_same_site_pushes_out_an_old_one() {
    let app = TestApp::start().await;
    app.user().await;
    app.user().await;
    let dir = app.dir.path();
    let [key, _] = &new_key(&app.path("first.key"));
    let oldest = back_up(dir, key).await;
    let of_another_site = oldest.with_file_name(format!("20200101T000000.000Z-{}.backup.age", uuid::Uuid::new_v4()));
    fs::copy(&oldest, &of_another_site).unwrap();
    let second = back_up(dir, key).await;
    // A run that was killed leaves this.
    fs::write(dir.join("backups/.unfinished"), "half").unwrap();
    let third = back_up(dir, key).await;
    assert_eq!(files(dir), [&of_another_site, &second, &third].map(PathBuf::clone));

    // The clock has been set back, so both backups seem newer than the next one.
    fs::rename(&second, in_year(&second, 3000)).unwrap();
    fs::rename(&third, in_year(&third, 3001)).unwrap();
    let kept = [of_another_site, back_up(dir, key).await, in_year(&third, 3001)];
    assert_eq!(files(dir), kept);

    let fails = async |key: &str, cause: &str| {
        assert_fails(dir, &["backup", "--scheduled", "--backup-keep=1", key], cause).await;
        assert_eq!(files(dir), kept);
    };
    fails("--backup-recipients=invalid", "unknown recipient").await;
    fails("--backup-recipients=AGE-SECRET-KEY-1X", "holds a private key").await;
    assert_fails(dir, &["backup", "--scheduled"], "PLAZA_BACKUP_RECIPIENTS is not set").await;
    assert_fails(dir, &["backup", kept[1].to_str().unwrap()], "it is an encrypted file").await;

    let lock = fs::File::open(dir.join("backups/.lock")).unwrap();
    lock.lock().unwrap();
    fails(key, "another backup is being written").await;
    lock.unlock().unwrap();
    app.sql("ALTER TABLE events DISABLE TRIGGER USER; DELETE FROM events WHERE position = 1").await;
    fails(key, "the log lacks 1 of its events").await;
}

#[tokio::test]
async fn an_encrypted_backup_is_checked_and_restored_only_with_its_key() {
    let app = TestApp::start().await;
    let new = Servers::start().await;
    app.user().await;
    let dir = app.dir.path();
    let [[key, right], [_, wrong]] = ["first.key", "other.key"].map(|name| new_key(&app.path(name)));
    let key = &*key;
    assert_finds(dir, &[key], &[("Backups problem", "no backup of this site")]).await;
    let backup = back_up(dir, key).await;
    let file = backup.to_str().unwrap();
    assert_finds(dir, &[key, &right], &[("Backups ok", "is whole up to position")]).await;
    assert_finds(dir, &["--backup-recipients=invalid"], &[("Backups problem", "unknown recipient")]).await;

    assert_fails(new.dir.path(), &["restore", file], "pass --identity").await;
    assert_fails(new.dir.path(), &["restore", file, &wrong], "no identity matched").await;
    let restored = run(new.dir.path(), &["restore", file, &right]).await;
    assert!(restored.status.success(), "{restored:?}");
    assert_eq!(new.rows("TABLE accounts").await, app.rows("TABLE accounts").await);
    assert!(files(new.dir.path()).is_empty(), "a decrypted copy is left");

    let whole = fs::read(&backup).unwrap();
    fs::remove_file(&backup).unwrap();
    fs::write(in_year(&backup, 2020), &whole[..whole.len() - 10]).unwrap();
    app.cli_json(&["backup", &app.path("backups/plain.backup")]).await;
    let expected = [
        ("Backups problem", "hours old"),
        ("Backups problem", "failed to decrypt"),
        ("Backups warning", "plain.backup is not encrypted"),
    ];
    assert_finds(dir, &[key, &right], &expected).await;
}

#[tokio::test]
async fn doctor_names_what_a_public_site_lacks() {
    let dir = tempfile::tempdir().unwrap();
    let without_tls = [("TLS problem", "has no TLS"), ("Backups warning", "none are scheduled")];
    assert_finds(dir.path(), &["--public-url=http://city.example"], &without_tls).await;

    // This server speaks plain HTTP, so it is like a proxy that has no certificate.
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("--public-url=https://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, axum::Router::new()).into_future());
    let unreachable = [("TLS problem", "cannot be reached"), ("Proxy problem", "is not set")];
    assert_finds(dir.path(), &[&url], &unreachable).await;
    assert_finds(dir.path(), &[&url, "--trusted-proxies=127.0.0.1"], &[("Proxy ok", "127.0.0.1")]).await;
}

#[test]
fn the_manual_and_the_completions_have_every_command_and_no_secret() {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("plaza.toml"), "metrics_token = 'hush-hush'\nsite_name = 'hush-hush'").unwrap();
    let printed = |arguments: &[&str]| {
        let output = plaza(dir.path()).args(arguments).env("PLAZA_STRIPE_KEY", "hush-hush").output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    let completions = printed(&["completions", "bash"]);
    assert!(completions.contains("reset-password") && completions.contains("--scheduled"));
    printed(&["manual", "pages"]);
    let page = |name: &str| fs::read_to_string(dir.path().join("pages").join(name)).unwrap();
    assert!(page("plaza.1").contains("doctor") && page("plaza-users-create.1").contains("role"));
    let serve = page("plaza-serve.1");
    assert!(serve.contains("PLAZA_LISTEN") && !serve.contains("hush") && !completions.contains("hush"));
}
