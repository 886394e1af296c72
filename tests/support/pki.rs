//! Certificates that are made for one test.

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use super::Folder;

pub const TOKEN: &str = "made-up-token-4f1c9a";

/// Writes an authority as `STEM-ca.pem`, and `STEM-server` and `STEM-client`, each as `.pem` and
/// `.key`. The server is called `host`.
pub fn issue(folder: &Folder, stem: &str, host: &str) {
    let described = |role: &str, hosts: Vec<String>| {
        let mut params = CertificateParams::new(hosts).unwrap();
        params.distinguished_name.push(DnType::CommonName, format!("{stem}-{role}"));
        params
    };
    let mut params = described("ca", Vec::new());
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let authority = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
    folder.write(&format!("{stem}-ca.pem"), authority.pem());
    for (role, hosts) in [("server", vec![host.into()]), ("client", Vec::new())] {
        let key = KeyPair::generate().unwrap();
        let certificate = described(role, hosts).signed_by(&key, &authority).unwrap();
        folder.write(&format!("{stem}-{role}.pem"), certificate.pem());
        folder.write(&format!("{stem}-{role}.key"), key.serialize_pem());
    }
}
