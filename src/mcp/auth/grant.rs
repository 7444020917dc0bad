//! The grants that need no person: client credentials, and an identity provider's assertion.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use oauth2::TokenResponse;
use oauth2::url::form_urlencoded;
use reqwest::Url;
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use ring::rand::SystemRandom;
use ring::signature::{self, EcdsaKeyPair, RsaKeyPair};
use rmcp::transport::auth::{AuthorizationMetadata, ClientCredentialsConfig};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};

use super::discovery::{self, Issuer, reason};
use super::{Token, add_scopes, now};
use crate::ir::{Grant, IdentityProvider, OAuth};
use crate::mcp::transport::{Endpoint, read_body};
use crate::{http, limits};

/// Seconds for which a client assertion is valid.
const ASSERTION_LIFETIME: u64 = 300;

type Form = Vec<(&'static str, String)>;

/// How a client proves who it is.
pub enum ClientAuth<'a> {
    Basic { id: &'a str, secret: &'a str },
    Fields(Form),
}

/// Without written `scopes`, asks for those that the server names and those that it has `demanded`.
pub async fn token(
    endpoint: &Endpoint,
    settings: &OAuth<String>,
    demanded: &[String],
) -> Result<Token, String> {
    let challenge = endpoint.challenge().await;
    let challenge = challenge.as_deref();
    let mut issuer = discovery::issuer(endpoint, challenge, settings.issuer.as_deref()).await?;
    let resource = discovery::resource(endpoint, challenge, limits::OAUTH_DISCOVERY).await?;
    let resource = resource.map_or_else(|| discovery::canonical(&endpoint.url), |it| it.resource);
    let mut scopes = settings.scopes.clone();
    if scopes.is_empty() {
        scopes = issuer.manager.select_initial_scopes(&[]).await;
        scopes.retain(|scope| scope != "offline_access");
        add_scopes(&mut scopes, demanded.iter().cloned());
    }
    if let (Grant::ClientCredentials, Some(id), Some(secret)) =
        (settings.grant, &settings.client_id, &settings.client_secret)
    {
        return with_secret(&mut issuer, id, secret, scopes, resource).await;
    }
    let metadata = &issuer.metadata;
    let mut target = vec![("resource", resource)];
    target.extend((!scopes.is_empty()).then(|| ("scope", scopes.join(" "))));
    let form = match &settings.identity_provider {
        Some(provider) if settings.grant == Grant::IdentityAssertion => {
            let assertion = identity_assertion(provider, metadata, target).await?;
            let grant = "urn:ietf:params:oauth:grant-type:jwt-bearer";
            vec![("grant_type", grant.into()), ("assertion", assertion)]
        }
        _ => [vec![("grant_type", "client_credentials".into())], target].concat(),
    };
    let address = discovery::secure(&metadata.token_endpoint, &endpoint.url)?;
    let issued = post_form(address, ClientAuth::of(settings, metadata)?, form).await?;
    Ok(Token::fresh(access_token(&issued)?, issued["expires_in"].as_u64()))
}

async fn with_secret(
    issuer: &mut Issuer,
    id: &str,
    secret: &str,
    scopes: Vec<String>,
    resource: String,
) -> Result<Token, String> {
    let (client_id, client_secret, resource) = (id.into(), secret.into(), Some(resource));
    let config =
        ClientCredentialsConfig::ClientSecret { client_id, client_secret, scopes, resource };
    issuer.manager.configure_client_credentials(&config).map_err(reason)?;
    let issued = issuer.manager.exchange_client_credentials(&config).await.map_err(reason)?;
    let lifetime = issued.expires_in().map(|lifetime| lifetime.as_secs());
    Ok(Token::fresh(issued.access_token().secret().clone(), lifetime))
}

/// Exchanges the user's ID token for an assertion that the server's issuer accepts (RFC 8693).
async fn identity_assertion(
    provider: &IdentityProvider<String>,
    metadata: &AuthorizationMetadata,
    mut form: Form,
) -> Result<String, String> {
    form.extend([
        ("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange".into()),
        ("requested_token_type", "urn:ietf:params:oauth:token-type:id-jag".into()),
        ("subject_token_type", "urn:ietf:params:oauth:token-type:id_token".into()),
        ("subject_token", provider.id_token.clone()),
        ("audience", metadata.issuer.clone().unwrap_or_default()),
    ]);
    // The workflow names this address, so it may be on this machine.
    let own = Url::parse(&provider.token_endpoint).map_err(|_| "`token_endpoint` is no address")?;
    let address = discovery::secure(own.as_str(), &own)?;
    let client = ClientAuth::basic(&provider.client_id, provider.client_secret.as_deref());
    access_token(&post_form(address, client, form).await?)
}

fn access_token(issued: &Value) -> Result<String, String> {
    issued["access_token"].as_str().map(str::to_owned).ok_or_else(|| "no token was issued".into())
}

pub async fn post_form(url: Url, client: ClientAuth<'_>, mut form: Form) -> Result<Value, String> {
    let place = discovery::canonical(&url);
    let mut request = http::client(&url)?.post(url).timeout(limits::OAUTH_REQUEST);
    let encode = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
    match client {
        ClientAuth::Basic { id, secret } => {
            request = request.basic_auth(encode(id), Some(encode(secret)))
        }
        ClientAuth::Fields(fields) => form.extend(fields),
    }
    let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish();
    let request = request.header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(body);
    let failed = |error| format!("the request to {place} failed: {}", http::cause(&error));
    let response = request.header(ACCEPT, "application/json").send().await.map_err(failed)?;
    let status = response.status();
    let body = read_body(response, limits::OAUTH_BYTES).await.map_err(failed)?;
    let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
    if status.is_success() {
        return Ok(answer);
    }
    let cause = answer["error_description"].as_str().or(answer["error"].as_str());
    Err(format!("{place} refused: {}", cause.unwrap_or(status.as_str())))
}

impl<'a> ClientAuth<'a> {
    /// A client without a secret only names itself.
    pub fn basic(id: &'a str, secret: Option<&'a str>) -> Self {
        match secret {
            Some(secret) => Self::Basic { id, secret },
            None => Self::Fields(vec![("client_id", id.into())]),
        }
    }

    fn of(settings: &'a OAuth<String>, metadata: &AuthorizationMetadata) -> Result<Self, String> {
        let id = settings.client_id.as_deref().unwrap_or_default();
        let methods = metadata.additional_fields.get("token_endpoint_auth_methods_supported");
        let methods = methods.and_then(Value::as_array);
        let takes_basic = methods.is_none_or(|all| all.contains(&"client_secret_basic".into()));
        Ok(match (&settings.private_key, settings.client_secret.as_deref()) {
            (Some(key), _) => {
                let kind = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";
                let assertion = client_assertion(id, metadata.issuer.as_deref(), key)?;
                Self::Fields(vec![
                    ("client_assertion_type", kind.into()),
                    ("client_assertion", assertion),
                ])
            }
            (None, Some(secret)) if !takes_basic => {
                Self::Fields(vec![("client_id", id.into()), ("client_secret", secret.into())])
            }
            (None, secret) => Self::basic(id, secret),
        })
    }
}

/// RFC 7523. rmcp's own would bring in a second cryptography library.
fn client_assertion(id: &str, issuer: Option<&str>, pem: &str) -> Result<String, String> {
    let (now, unique) = (now(), uuid::Uuid::new_v4().to_string());
    let expiry = now + ASSERTION_LIFETIME;
    let claims =
        json!({"iss": id, "sub": id, "aud": issuer, "iat": now, "exp": expiry, "jti": unique});
    let key = PrivateKeyDer::from_pem_slice(pem.as_bytes()).ok();
    key.and_then(|key| sign(&claims, key.secret_der()))
        .ok_or_else(|| "`private_key` is not a P-256, P-384 or RSA key in PKCS #8 PEM".into())
}

fn sign(claims: &Value, key: &[u8]) -> Option<String> {
    let random = SystemRandom::new();
    let encode = |value: &Value| BASE64_URL_SAFE_NO_PAD.encode(value.to_string());
    let unsigned =
        |name| format!("{}.{}", encode(&json!({"alg": name, "typ": "JWT"})), encode(claims));
    let signed =
        |text, signature: &[u8]| format!("{text}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature));
    for (name, algorithm) in [
        ("ES256", &signature::ECDSA_P256_SHA256_FIXED_SIGNING),
        ("ES384", &signature::ECDSA_P384_SHA384_FIXED_SIGNING),
    ] {
        if let Ok(pair) = EcdsaKeyPair::from_pkcs8(algorithm, key, &random) {
            let signature = pair.sign(&random, unsigned(name).as_bytes()).ok()?;
            return Some(signed(unsigned(name), signature.as_ref()));
        }
    }
    let pair = RsaKeyPair::from_pkcs8(key).or_else(|_| RsaKeyPair::from_der(key)).ok()?;
    let (text, mut signature) = (unsigned("RS256"), vec![0; pair.public().modulus_len()]);
    pair.sign(&signature::RSA_PKCS1_SHA256, &random, text.as_bytes(), &mut signature).ok()?;
    Some(signed(text, &signature))
}
