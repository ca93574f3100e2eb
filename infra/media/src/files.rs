//! Users' files, in a folder or in an S3-compatible store.

use std::path::Path as Folder;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryFutureExt, TryStreamExt};
use object_store::aws::AmazonS3Builder;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::{ClientOptions, ObjectStore, ObjectStoreExt, RetryConfig};
use plaza_eventsourcing::{Error, Result, Timed};

const ANSWER_WITHIN: Duration = Duration::from_secs(30);

/// An S3-compatible bucket. Its credentials are always given, so that no other service is ever asked for them.
pub struct Bucket {
    pub name: String,
    pub prefix: String,
    /// `None` for Amazon S3.
    pub endpoint: Option<String>,
    pub region: String,
    /// Whether the bucket's name is part of the endpoint's host, and not of the path.
    pub is_in_host: bool,
    pub key_id: String,
    pub secret: String,
}

#[derive(Clone)]
pub struct Files(Arc<dyn ObjectStore>);

fn unavailable(error: object_store::Error) -> Error {
    Error::Interrupted(format!("the store of pictures: {error}"))
}

impl Files {
    /// Stores files in a folder. The folder is created when the first file is written.
    pub fn in_folder(folder: &Folder) -> Result<Self> {
        let unusable = |error: &dyn std::fmt::Display| Error::Unusable(format!("{}: {error}", folder.display()));
        let absolute = std::path::absolute(folder).map_err(|error| unusable(&error))?;
        let url = url::Url::from_file_path(absolute).map_err(|()| unusable(&"it is not a path"))?;
        // Reading it as a URL again resolves any `..`.
        let resolved = url::Url::parse(url.as_str()).map_err(|error| unusable(&error))?;
        let prefix = Path::from_url_path(resolved.path()).map_err(|error| unusable(&error))?;
        Ok(Self(Arc::new(PrefixStore::new(LocalFileSystem::new().with_fsync(true), prefix))))
    }

    pub fn in_bucket(bucket: Bucket) -> Result<Self> {
        let options = ClientOptions::new().with_allow_http(true).with_timeout(ANSWER_WITHIN);
        let retry = RetryConfig { max_retries: 2, retry_timeout: ANSWER_WITHIN, ..RetryConfig::default() };
        let store = AmazonS3Builder::new().with_client_options(options).with_retry(retry);
        let store = store.with_bucket_name(bucket.name).with_region(bucket.region);
        let store = store.with_access_key_id(bucket.key_id).with_secret_access_key(bucket.secret);
        // Not every compatible store deletes several files in one call.
        let store = store.with_virtual_hosted_style_request(bucket.is_in_host).with_disable_bulk_delete(true);
        let store = bucket.endpoint.into_iter().fold(store, AmazonS3Builder::with_endpoint).build();
        Ok(Self(Arc::new(PrefixStore::new(store.map_err(|error| Error::Unusable(error.to_string()))?, bucket.prefix))))
    }

    /// Stores a file. The file is durable when this returns.
    pub async fn put(&self, path: &str, bytes: Bytes) -> Result<()> {
        self.0.put(&path.into(), bytes.into()).map_err(unavailable).within(ANSWER_WITHIN).await.map(drop)
    }

    pub async fn get(&self, path: &str) -> Result<Option<Bytes>> {
        unless_missing(async { self.0.get(&path.into()).await?.bytes().await }).await
    }

    pub async fn delete(&self, path: &str) -> Result<()> {
        unless_missing(self.0.delete(&path.into())).await.map(drop)
    }

    pub async fn delete_folder(&self, folder: &str) -> Result<()> {
        self.list(folder).try_for_each_concurrent(16, |path| async move { self.delete(&path).await }).await
    }

    /// The paths of all files under a folder, which may be `""`.
    pub fn list(&self, folder: &str) -> BoxStream<'static, Result<String>> {
        self.0.list(Some(&folder.into())).map(|file| Ok(file.map_err(unavailable)?.location.into())).boxed()
    }
}

async fn unless_missing<T>(call: impl Future<Output = object_store::Result<T>> + Send) -> Result<Option<T>> {
    let found = async {
        match call.await {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            answer => answer.map(Some).map_err(unavailable),
        }
    };
    found.within(ANSWER_WITHIN).await
}
