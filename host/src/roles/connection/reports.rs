//! Bounds and masks what a connection instance tells the catalog, and adds to a failure what the sandbox refused.

use super::grant::Grant;
use crate::wit::reports::{Listing, Phase, Report, Status};

/// Descriptions, repaired schemas and fingerprints, each at the limit that an honest instance keeps to.
const MAX_LISTING_BYTES: usize = 48 << 20;
/// What each text counts for beside its bytes, so that their number is bounded too.
const TEXT_OVERHEAD_BYTES: usize = 16;
const MAX_DETAIL_BYTES: usize = 64 << 10;

pub fn checked(report: Report, grant: &Grant) -> wasmtime::Result<Report> {
    let secrets = &grant.diagnostics.secrets;
    match report {
        Report::Status(Status { phase, detail }) => {
            let mut detail = secrets.mask(detail);
            detail.truncate(detail.floor_char_boundary(MAX_DETAIL_BYTES));
            if let Some(sandbox) = grant.sandbox().filter(|_| matches!(phase, Phase::Retrying | Phase::Failed)) {
                detail.extend(sandbox.causes_of_failure().iter().flat_map(|note| ["\n", note]));
            }
            Ok(Report::Status(Status { phase, detail }))
        }
        Report::Listing(mut listing) => {
            let texts = texts(&mut listing);
            let bytes: usize = texts.iter().map(|text| text.len() + TEXT_OVERHEAD_BYTES).sum();
            wasmtime::ensure!(bytes <= MAX_LISTING_BYTES, "it listed more than {} MiB", MAX_LISTING_BYTES >> 20);
            for text in texts {
                *text = secrets.mask_distinctive(std::mem::take(text));
            }
            Ok(Report::Listing(listing))
        }
    }
}

fn texts(listing: &mut Listing) -> Vec<&mut String> {
    let mut texts = vec![&mut listing.digest, &mut listing.instructions];
    texts.extend(&mut listing.warnings);
    texts.extend(listing.prompts.iter_mut().flat_map(|prompt| [&mut prompt.name, &mut prompt.description]));
    for tool in &mut listing.tools {
        texts.extend([&mut tool.name, &mut tool.description, &mut tool.parameters_json]);
        texts.extend([&mut tool.fingerprint.hash, &mut tool.fingerprint.text]);
        texts.extend(tool.unusable.iter_mut().chain(&mut tool.output_json));
        texts.extend(tool.renamed.iter_mut().flat_map(|(declared, original)| [declared, original]));
    }
    texts
}
