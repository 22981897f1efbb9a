//! The habits of servers that speak S3's protocol, played by a stand-in.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use plumb_state::{Stack, codes};
use plumb_teststores::{Kind, Reply, Request, serve};

use crate::support::*;

/// It may answer a request in the bucket's place.
type Habit = Box<dyn FnMut(&Request) -> Option<Reply> + Send>;

#[derive(Default)]
struct Bucket {
    /// With their tags.
    objects: BTreeMap<String, (String, usize)>,
    writes: usize,
    habit: Option<Habit>,
}

fn error(status: u16, code: &str) -> Reply {
    Reply::new(status, format!("<Error><Code>{code}</Code></Error>"))
}

impl Bucket {
    fn answer(&mut self, request: &Request) -> Reply {
        if let Some(reply) = self.habit.as_mut().and_then(|habit| habit(request)) {
            return reply;
        }
        let Some(key) = request.path.strip_prefix("/state/") else { return self.page(request) };
        let (found, wanted) = (self.objects.get(key), request.header("if-match").trim_matches('"'));
        match (request.method.as_str(), found) {
            ("GET", None) => error(404, "NoSuchKey"),
            ("GET", Some((body, tag))) => Reply::new(200, body)
                .with("etag", &format!("\"{tag}\""))
                .with("last-modified", "Thu, 01 Jan 2026 00:00:00 GMT"),
            ("DELETE", _) => {
                self.objects.remove(key);
                Reply::new(204, "")
            }
            // As with Object Lock.
            _ if request.header("content-md5").is_empty() => error(400, "InvalidRequest"),
            (_, Some(_)) if request.header("if-none-match") == "*" => error(412, "PreconditionFailed"),
            _ if !wanted.is_empty() && found.is_none_or(|(_, tag)| tag.to_string() != wanted) => {
                error(412, "PreconditionFailed")
            }
            _ => {
                self.writes += 1;
                self.objects.insert(key.into(), (request.body.clone(), self.writes));
                Reply::new(200, "").with("etag", &format!("\"{}\"", self.writes))
            }
        }
    }

    /// One entry to a page.
    fn page(&self, request: &Request) -> Reply {
        let (prefix, after) =
            (request.field("prefix").unwrap(), request.field("continuation-token").unwrap_or_default());
        let page = match self.objects.iter().find(|(key, _)| key.starts_with(&prefix) && **key > after) {
            None => "<IsTruncated>false</IsTruncated>".to_owned(),
            Some((key, (body, tag))) => format!(
                "<IsTruncated>true</IsTruncated><NextContinuationToken>{key}</NextContinuationToken>\
                 <Contents><Key>{key}</Key><Size>{}</Size><ETag>&quot;{tag}&quot;</ETag>\
                 <LastModified>2026-01-01T00:00:00Z</LastModified></Contents>",
                body.len()
            ),
        };
        Reply::new(200, format!("<ListBucketResult>{page}</ListBucketResult>"))
    }
}

async fn stack_with(
    habit: impl FnMut(&Request) -> Option<Reply> + Send + 'static,
) -> (Site, Stack, Arc<Mutex<Bucket>>) {
    let (site, bucket) = (Site::empty(Kind::File), Arc::<Mutex<Bucket>>::default());
    let shared = bucket.clone();
    let url = format!(
        "s3://state?anonymous=true&endpoint={}",
        serve(move |request| shared.lock().unwrap().answer(request))
    );
    let stack = dev(&site.open(&url, &[]).await.unwrap());
    stack.create(Some(&provider())).await.unwrap();
    bucket.lock().unwrap().habit = Some(Box::new(habit));
    let stack = dev(&site.open(&url, &[]).await.unwrap());
    (site, stack, bucket)
}

async fn updates(stack: &Stack) {
    let mut run = Run::start(stack).await;
    run.create("a").await.unwrap();
    run.finish().await.unwrap();
    assert_eq!(names(stack).await, ["a"]);
    assert!(!stack.is_locked().await.unwrap());
}

fn refuses_quotes(request: &Request) -> Option<Reply> {
    request.header("if-match").contains('"').then(|| error(412, "PreconditionFailed"))
}

#[tokio::test]
async fn a_store_that_wants_bare_tags_is_given_them() {
    updates(&stack_with(refuses_quotes).await.1).await;
}

#[tokio::test]
async fn a_store_that_refuses_every_tag_or_ignores_bare_ones_is_left_untouched() {
    let refuses: Habit =
        Box::new(|request| request.headers.get("if-match").map(|_| error(412, "PreconditionFailed")));
    let ignores: Habit = Box::new(|request| {
        refuses_quotes(request)
            .or(request.headers.get("if-match").map(|_| Reply::new(200, "").with("etag", "0")))
    });
    for habit in [refuses, ignores] {
        let (_site, stack, bucket) = stack_with(habit).await;
        let before = bucket.lock().unwrap().objects.clone();
        failure(stack.lock(NOW).await, codes::STORE_CANNOT_FENCE);
        assert_eq!(bucket.lock().unwrap().objects, before);
    }
}

#[tokio::test]
async fn throttling_and_conflicts_are_outlasted() {
    let mut requests = 0;
    let habit = move |_: &Request| {
        requests += 1;
        match requests {
            2..=6 => Some(error(503, "SlowDown")),
            12 | 20 => Some(error(409, "ConditionalRequestConflict")),
            _ => None,
        }
    };
    updates(&stack_with(habit).await.1).await;
}

#[tokio::test]
async fn a_listing_that_is_cut_short_or_is_none_is_not_taken_for_an_empty_one() {
    for page in ["<html><body>Please sign in</body></html>", "<L><IsTruncated>true</IsTruncated></L>"] {
        let (_site, stack, _) =
            stack_with(move |request| request.field("prefix").map(|_| Reply::new(200, page))).await;
        failure(stack.lock(NOW).await, codes::STORE_REFUSED);
    }
}
