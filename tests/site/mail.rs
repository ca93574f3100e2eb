//! Mail, through a real SMTP server.

use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use plaza::settings::Role;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Answer, Client, TestApp, eventually, open_tempdir};

/// The subject of a mail with a code.
const CODE: &str = "Plaza 验证码";

/// A mailpit server on the loopback interface. It keeps all mail and passes none on.
pub struct Mailpit {
    child: Child,
    smtp: SocketAddr,
    api: Client,
    _dir: TempDir,
}

/// Looks on the `PATH`, and where `./test` installs it.
fn program() -> PathBuf {
    let mut folders = Vec::from_iter(std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()));
    folders.push("/opt/plaza/servers/bin".into());
    folders.extend(std::env::home_dir().map(|home| home.join(".local/share/plaza/servers/bin")));
    let found = folders.iter().map(|folder| folder.join("mailpit")).find(|path| path.is_file());
    found.expect("mailpit is missing; ./test installs it")
}

impl Mailpit {
    pub async fn start() -> Self {
        // Another process may take a port before mailpit does, and then mailpit exits.
        for _ in 0..5 {
            let mut mailpit = Self::spawn();
            eventually("mailpit is ready or has exited", async || mailpit.has_exited() || mailpit.is_ready().await)
                .await;
            if !mailpit.has_exited() {
                return mailpit;
            }
        }
        panic!("mailpit does not start");
    }

    fn spawn() -> Self {
        let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [smtp, http] = listeners.map(|listener| listener.local_addr().unwrap());
        let dir = open_tempdir();
        let mut command = Command::new(program());
        command.env_clear().stdout(Stdio::null()).arg("--database").arg(dir.path().join("mail.db"));
        command.args([format!("--smtp={smtp}"), format!("--listen={http}")]);
        command.args(["--disable-version-check", "--smtp-disable-rdns", "--quiet"]);
        Self { child: command.spawn().unwrap(), smtp, api: Client::new(&format!("http://{http}")), _dir: dir }
    }

    fn has_exited(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    async fn is_ready(&self) -> bool {
        let answer = self.api.request("GET", "/readyz", Vec::new()).await;
        answer.is_ok_and(|answer| answer.status().is_success()) && TcpStream::connect(self.smtp).is_ok()
    }

    /// Starts a site that sends its mail here.
    pub async fn site(&self, flags: &[&str]) -> TestApp {
        let url = format!("--smtp-url=smtp://{}", self.smtp);
        let own = ["--rate-limit-scale=1000", "--mail-from=hello@plaza.example", url.as_str()];
        TestApp::with(&Role::ALL, &[own.as_slice(), flags].concat()).await
    }

    async fn read(&self, path: &str) -> Value {
        self.api.request("GET", path, Vec::new()).await.unwrap().error_for_status().unwrap().json().await.unwrap()
    }

    /// Returns the mail that an address has got, newest first.
    async fn letters(&self, to: &str) -> Vec<Value> {
        let list = self.read("/api/v1/messages?limit=200").await;
        let mut letters = Vec::new();
        for summary in list["messages"].as_array().unwrap() {
            if summary["To"][0]["Address"] == to {
                letters.push(self.read(&format!("/api/v1/message/{}", summary["ID"].as_str().unwrap())).await);
            }
        }
        letters
    }

    /// Returns the subjects of the mail that an address has got, apart from codes, newest first.
    pub async fn subjects(&self, to: &str) -> Vec<String> {
        let letters = self.letters(to).await;
        let subjects = letters.iter().map(|letter| letter["Subject"].as_str().unwrap().to_owned());
        subjects.filter(|subject| subject != CODE).collect()
    }

    /// Returns the last code that an address has got.
    pub async fn last_code(&self, email: &str) -> String {
        let letters = self.letters(email).await;
        let letter = letters.iter().find(|letter| letter["Subject"] == CODE).unwrap();
        let text = letter["Text"].as_str().unwrap();
        text.split(|c: char| !c.is_ascii_digit()).find(|digits| digits.len() == 6).unwrap().to_owned()
    }

    pub async fn code_for(&self, app: &TestApp, email: &str) -> String {
        app.anyone.post("/v1/auth/codes", json!({ "email": email })).await.expect(202);
        self.last_code(email).await
    }

    /// Asks for a code, and gives the user the address with that code.
    pub async fn set_email(&self, app: &TestApp, user: &Client, email: &str) -> Answer {
        let body = json!({"email": email, "code": self.code_for(app, email).await});
        user.send("PUT", "/v1/me/email", body.to_string()).await
    }
}

impl Drop for Mailpit {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Waits until all that the log has called for so far has been sent.
pub async fn all_is_sent(app: &TestApp) {
    let head = app.head().await;
    let waiting = format!(
        "SELECT (SELECT count(*) FROM outbox) + 1 - (SELECT count(*) FROM mail_progress WHERE position >= {head})"
    );
    eventually("the outbox is empty", async || app.number(&waiting).await == 0).await;
}

async fn choose(user: &Client, topics: &[&str]) -> Answer {
    user.send("PUT", "/v1/me/mail-topics", json!({ "topics": topics }).to_string()).await
}

#[tokio::test]
async fn a_code_arrives_by_smtp_and_works_and_a_server_that_is_down_is_not_hidden() {
    let mailpit = Mailpit::start().await;
    let app = mailpit.site(&[]).await;
    let user = app.user().await;

    app.anyone.post("/v1/auth/codes", json!({"email": " Li@Example.COM "})).await.expect(202);

    let letters = mailpit.letters("li@example.com").await;
    assert_eq!(letters.len(), 1);
    assert_eq!(letters[0]["From"], json!({"Name": "Plaza", "Address": "hello@plaza.example"}));
    assert!(letters[0]["Text"].as_str().unwrap().starts_with("你的验证码是"), "{}", letters[0]);
    let body = json!({"email": "LI@example.com", "code": mailpit.last_code("li@example.com").await});
    assert_eq!(user.send("PUT", "/v1/me/email", body.to_string()).await.expect(200)["email"], "li@example.com");

    drop(mailpit);
    assert_eq!(app.anyone.post("/v1/auth/codes", json!({"email": "li@example.com"})).await.status, 503);
}

#[tokio::test]
async fn each_person_gets_mail_on_the_topics_that_they_chose_and_on_no_others() {
    let mailpit = Mailpit::start().await;
    let app = mailpit.site(&[]).await;
    let sale = app.voucher(json!({})).await;
    let users = app.users(3).await;
    assert_eq!(choose(&users[0], &["receipts"]).await.outcome(), "409 no_email");
    users[1].patch("/v1/me", json!({"language": "en"})).await.expect(200);
    let choices: [(&str, &[&str]); 3] =
        [("a@example.com", &["receipts"]), ("b@example.com", &["refunds", "slots"]), ("c@example.com", &[])];

    let mut orders = Vec::new();
    for (user, (email, topics)) in users.iter().zip(choices) {
        mailpit.set_email(&app, user, email).await.expect(200);
        assert_eq!(choose(user, topics).await.expect(200)["mail_topics"], json!(topics));
        let (order, _) = user.buy_and_pay(&sale).await;
        app.admin.refund(&order, json!({})).await.expect(201);
        orders.push(order);
    }
    app.settle().await;
    all_is_sent(&app).await;

    assert_eq!(mailpit.subjects("a@example.com").await, ["Plaza: 支付凭证"]);
    assert_eq!(mailpit.subjects("b@example.com").await, ["Plaza: About your refund"]);
    assert_eq!(mailpit.subjects("c@example.com").await, Vec::<String>::new());
    let receipt = mailpit.letters("a@example.com").await.remove(0);
    assert!(receipt["Text"].as_str().unwrap().contains(&format!("/orders/{}", orders[0])), "{receipt}");
    assert_eq!(choose(&users[0], &["gossip"]).await.expect(422)["errors"][0]["field"], "topics");
}
