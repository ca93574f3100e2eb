//! The subject and the text of each kind of message.

use plaza_domain::Language;
use plaza_identity::MailTopic;

pub(super) struct Wording<'a> {
    pub language: Language,
    pub site_name: &'a str,
    pub public_url: &'a str,
}

pub(super) struct Worded {
    pub subject: String,
    pub text: String,
}

impl Wording<'_> {
    fn message(&self, [english, chinese]: [&str; 2], text: String) -> Worded {
        Worded { subject: format!("{}: {}", self.site_name, self.language.pick(english, chinese)), text }
    }

    pub fn contact_changed(&self) -> Worded {
        let site = self.site_name;
        let text = match self.language {
            Language::English => format!(
                "The phone number, email address or WeChat of your account at {site} has been changed. If that was not you, contact the site at once."
            ),
            Language::Chinese => {
                format!("你在{site}的账号绑定的手机号、邮箱或微信已变更。如非本人操作，请立即联系客服。")
            }
        };
        self.message(["Your contact details have changed", "联系方式已变更"], text)
    }

    pub fn reset_link(&self, token: &str) -> Worded {
        let Self { site_name: site, public_url: url, .. } = self;
        let text = match self.language {
            Language::English => format!(
                "Set a new password for {site} within an hour, and give this link to no one: {url}/reset?token={token}"
            ),
            Language::Chinese => {
                format!("请在1小时内重设你在{site}的密码，请勿把链接告诉他人： {url}/reset?token={token}")
            }
        };
        self.message(["Set a new password", "重设密码"], text)
    }

    /// `path` is that of the page which the notification is about.
    pub fn notification(&self, topic: MailTopic, text: &str, path: &str) -> Worded {
        let subject = match topic {
            MailTopic::Receipts => ["Your receipt", "支付凭证"],
            MailTopic::Refunds => ["About your refund", "退款通知"],
            MailTopic::Reminders => ["A reminder", "提醒"],
            MailTopic::Slots => ["It is your turn", "轮到你了"],
        };
        let url = self.public_url;
        let choose = self.language.pick("Choose what you get by mail:", "设置邮件通知：");
        self.message(subject, format!("{text}\n\n{url}{path}\n\n{choose} {url}/me/security"))
    }
}
