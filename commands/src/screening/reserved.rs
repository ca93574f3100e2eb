//! Names that would let someone pass for the site or its staff.

use plaza_identity::skeleton;
use plaza_search::tokens;

/// These are reserved anywhere in a name.
const CHINESE: [&str; 9] = ["官方", "客服", "管理员", "版主", "站长", "审核员", "系统消息", "系统通知", "安全中心"];
/// These are reserved as any word of a name.
const TITLES: [&str; 6] = ["admin", "admins", "administrator", "moderator", "official", "sysadmin"];
/// A name is reserved if it is made only of these and of the site's name.
const PARTS: [&str; 18] = [
    "customerservice",
    "customer",
    "support",
    "helpdesk",
    "help",
    "staff",
    "team",
    "system",
    "root",
    "security",
    "finance",
    "billing",
    "webmaster",
    "noreply",
    "kefu",
    "系统",
    "平台",
    "财务",
];

/// Returns a text's words in a form that is the same for look-alikes, and without the numbers at their ends.
fn words(text: &str) -> Vec<String> {
    let tokens = tokens(&super::words::visible(text));
    tokens
        .iter()
        .map(|token| skeleton(token.text.trim_matches(|c: char| c.is_ascii_digit())).replace('i', "l"))
        .collect()
}

pub(super) fn is_reserved(name: &str, site_name: &str) -> bool {
    let own_words = words(name);
    let whole = own_words.concat();
    let comparable = |reserved: &str| words(reserved).concat();
    let parts = [site_name].into_iter().chain(TITLES).chain(PARTS).map(comparable).filter(|part| !part.is_empty());
    CHINESE.into_iter().any(|word| whole.contains(&comparable(word)))
        || TITLES.into_iter().any(|title| own_words.contains(&comparable(title)))
        || (!whole.is_empty() && parts.fold(whole, |rest, part| rest.replace(&part, "")).is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_claims_to_be_the_site_is_reserved_and_an_ordinary_one_is_not() {
        for name in [
            "admin",
            "Adm1n",
            "аdmin",
            "a d m i n",
            "admin_88",
            "官方客服",
            "客 服小王",
            "管理員",
            "青溪",
            "青溪 Support Team",
            "root",
        ] {
            assert!(is_reserved(name, "青溪"), "{name}");
        }
        for name in ["badminton", "Stafford", "青溪吃货", "Help me Rhonda", "12345", "🙂"] {
            assert!(!is_reserved(name, "青溪"), "{name}");
        }
    }
}
