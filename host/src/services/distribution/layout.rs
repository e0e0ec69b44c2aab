//! The CNCF's layout of a WebAssembly component as an OCI artifact.

use oci_client::manifest::{OCI_IMAGE_MEDIA_TYPE, OciDescriptor, OciImageManifest};
use serde_json::json;
use wasmparser::{Chunk, Parser, Payload};

use crate::base::failure::{Failure, Result};
use crate::base::secret;

const CONFIG_TYPE: &str = "application/vnd.wasm.config.v0+json";
const LAYER_TYPE: &str = "application/wasm";
const TITLE: &str = "org.opencontainers.image.title";

pub(super) fn digest_of(contents: impl AsRef<[u8]>) -> String {
    format!("sha256:{}", secret::digest(contents))
}

/// The config's and the manifest's JSON for a component.
pub(super) fn describe(wasm: &[u8], file_name: &str) -> Result<(String, String)> {
    let (imports, exports) = imports_and_exports(wasm)
        .filter(|_| Parser::is_component(wasm))
        .ok_or_else(|| Failure::invalid("it is no WebAssembly component"))?;
    let digest = digest_of(wasm);
    let config = json!({
        "created": format!("{:.0}", jiff::Timestamp::now()),
        "architecture": "wasm",
        "os": "wasip2",
        "layerDigests": [digest],
        "component": {"imports": imports, "exports": exports},
    })
    .to_string();
    let manifest = json!({
        "schemaVersion": 2,
        "mediaType": OCI_IMAGE_MEDIA_TYPE,
        "config": {"mediaType": CONFIG_TYPE, "digest": digest_of(&config), "size": config.len()},
        "layers": [{
            "mediaType": LAYER_TYPE,
            "digest": digest,
            "size": wasm.len(),
            "annotations": {TITLE: file_name},
        }],
    });
    Ok((config, manifest.to_string()))
}

/// The names of the outermost component's.
fn imports_and_exports(mut wasm: &[u8]) -> Option<(Vec<&str>, Vec<&str>)> {
    let mut parser = Parser::new(0);
    let mut imports = Vec::new();
    let mut exports = Vec::new();
    while let Chunk::Parsed { consumed, payload } = parser.parse(wasm, true).ok()? {
        wasm = wasm.get(consumed..)?;
        match payload {
            Payload::ComponentImportSection(section) => {
                for import in section {
                    imports.push(import.ok()?.name.name);
                }
            }
            Payload::ComponentExportSection(section) => {
                for export in section {
                    exports.push(export.ok()?.name.name);
                }
            }
            Payload::ModuleSection {
                unchecked_range, ..
            }
            | Payload::ComponentSection {
                unchecked_range, ..
            } => {
                wasm = wasm.get(unchecked_range.len()..)?;
            }
            Payload::End(_) => break,
            _ => {}
        }
    }
    Some((imports, exports))
}

/// It also takes what older tools push, and a `.wasm` file that `oras` gave no type.
pub(super) fn component_layer(manifest: &OciImageManifest) -> Result<&OciDescriptor> {
    let is_wasm = |layer: &&OciDescriptor| {
        let title = layer
            .annotations
            .as_ref()
            .and_then(|notes| notes.get(TITLE));
        layer.media_type == LAYER_TYPE
            || layer.media_type.ends_with("+wasm")
            || title.is_some_and(|title| title.ends_with(".wasm"))
    };
    match manifest.layers.iter().filter(is_wasm).collect::<Vec<_>>()[..] {
        [layer] => Ok(layer),
        ref layers => Err(Failure::invalid(format!(
            "it has {} layers of the type {LAYER_TYPE}, and a component has one",
            layers.len()
        ))),
    }
}
