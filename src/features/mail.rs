//! Sending security notices, reset links, and the notifications that people want by mail.

use plaza_reactors::outbox::{AFTER_IMPORT, Outbox};

use super::App;

pub(super) fn register(app: &mut App) {
    app.after_import(AFTER_IMPORT).job(|node| {
        let outbox = Outbox {
            accounts: node.use_cases.resources().accounts.clone(),
            read_models: node.read_models,
            restore_detector: node.restore_detector,
            mailer: node.mailer,
            sms: node.sms,
            language: node.language,
            site_name: node.settings.site_name.clone(),
            public_url: node.public_url,
        };
        outbox.run()
    });
}
