//! Connections that put up with servers, such as rclone's, which answer a range with status 200.

use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpRequest, HttpResponse, HttpService, ReqwestConnector,
};

#[derive(Debug)]
pub(super) struct Connector;

#[derive(Debug)]
struct Tolerant(HttpClient);

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(Tolerant(ReqwestConnector::default().connect(options)?)))
    }
}

#[async_trait::async_trait]
impl HttpService for Tolerant {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let is_ranged = request.headers().contains_key("range");
        let mut answer = self.0.execute(request).await?;
        // The store still checks that the range is the one that was asked for.
        if is_ranged && answer.status() == 200 && answer.headers().contains_key("content-range") {
            *answer.status_mut() = 206.try_into().unwrap_or(answer.status());
        }
        Ok(answer)
    }
}
