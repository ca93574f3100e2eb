//! Where pictures are kept.

use std::path::Path;

use anyhow::{Context, Result, bail};
use clap::builder::BoolishValueParser;
use clap::{ArgAction, Args};
use plaza_media::{Bucket, Files};

use super::values::{given, needed, public_url};

#[derive(Clone, Debug, Args)]
pub struct PictureSettings {
    /// Where pictures are kept: a folder, or s3://BUCKET/PREFIX [default: pictures, in --dir]
    #[arg(long, global = true, env = "PLAZA_PICTURES", value_name = "WHERE")]
    pub pictures: Option<String>,

    /// The address of an S3-compatible store [default: Amazon's]
    #[arg(long, global = true, env = "PLAZA_S3_URL", value_parser = public_url, value_name = "URL")]
    pub s3_url: Option<String>,

    /// Whether that address has the bucket in its host, as Alibaba's and Tencent's stores need
    #[arg(long, global = true, env = "PLAZA_S3_BUCKET_IN_HOST", value_parser = BoolishValueParser::new(), value_name = "BOOL")]
    #[arg(action = ArgAction::Set, num_args = 0..=1, default_value = "false", default_missing_value = "true")]
    pub s3_bucket_in_host: bool,

    /// The store's region
    #[arg(long, global = true, env = "PLAZA_S3_REGION", default_value = "us-east-1", value_name = "REGION")]
    pub s3_region: String,

    /// The id of the store's access key
    #[arg(long, global = true, env = "PLAZA_S3_KEY_ID", hide_env_values = true, value_name = "ID")]
    pub s3_key_id: Option<String>,

    /// That key's secret
    #[arg(long, global = true, env = "PLAZA_S3_SECRET", hide_env_values = true, value_name = "SECRET")]
    pub s3_secret: Option<String>,
}

impl PictureSettings {
    pub fn is_default(&self) -> bool {
        given(&self.pictures).is_none()
    }

    pub fn files(&self, dir: &Path) -> Result<Files> {
        let Some(typed) = given(&self.pictures) else { return Ok(Files::in_folder(&dir.join("pictures"))?) };
        let files = match typed.split_once("://") {
            None => Files::in_folder(typed.as_ref()),
            Some((scheme, path)) if scheme.eq_ignore_ascii_case("s3") && !path.is_empty() => {
                let (name, prefix) = path.split_once('/').unwrap_or((path, ""));
                Files::in_bucket(Bucket {
                    name: name.to_owned(),
                    prefix: prefix.to_owned(),
                    endpoint: self.s3_url.clone(),
                    region: self.s3_region.clone(),
                    is_in_host: self.s3_bucket_in_host,
                    key_id: needed(&self.s3_key_id, "PLAZA_S3_KEY_ID", "a bucket")?,
                    secret: needed(&self.s3_secret, "PLAZA_S3_SECRET", "a bucket")?,
                })
            }
            Some(_) => {
                bail!("PLAZA_PICTURES must be a folder or s3://BUCKET/PREFIX; a store's address goes in PLAZA_S3_URL")
            }
        };
        files.context("PLAZA_PICTURES")
    }
}
