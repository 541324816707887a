//! The five functions that steer the exported registry from outside.

use super::abi::{Status, Text, c_int, c_uint};
use super::arguments::{self, Checked, Refusal};
use super::boundary::Call;
use crate::catalog::DumpLoc;
use crate::gate::FULL;

/// A build with failure capture alone holds none of these.
#[inline(always)]
fn steer(change: impl FnOnce() -> Checked<()>) -> Checked<Status> {
    if FULL { change().map(|()| Status::OK) } else { Ok(Status::STRIPPED) }
}

pub unsafe fn set_option(call: &Call, name: Text, value: Text) -> Checked<Status> {
    // SAFETY: by the header's contract.
    steer(|| unsafe {
        let name = arguments::words(name, "the name")?;
        Ok(call.home.set_option(&name, arguments::os_text(value, "the value")?)?)
    })
}

pub unsafe fn set_flag(call: &Call, name: Text, on: c_int) -> Checked<Status> {
    steer(|| {
        // SAFETY: by the header's contract.
        let flag = call.home.find_flag(&unsafe { arguments::words(name, "the name") }?)?;
        call.home.set_flag(flag, on != 0);
        Ok(())
    })
}

pub unsafe fn set_dump_location(call: &Call, name: Text, locations: c_uint) -> Checked<Status> {
    steer(|| {
        // SAFETY: by the header's contract.
        let ty = call.home.find_dump_type(&unsafe { arguments::words(name, "the name") }?)?;
        let location = u8::try_from(locations).ok().and_then(DumpLoc::from_bits);
        call.home.set_dump_location(ty, location.ok_or_else(|| Refusal::bad("no such location"))?);
        Ok(())
    })
}

pub unsafe fn set_corpus(call: &Call, name: Text) -> Checked<Status> {
    steer(|| {
        // SAFETY: by the header's contract.
        let name = unsafe { arguments::os_text(name, "the name") }?;
        call.home.set_corpus(crate::catalog::value::utf8(name)?);
        Ok(())
    })
}

pub unsafe fn set_output_folder(call: &Call, path: Text) -> Checked<Status> {
    steer(|| {
        // SAFETY: by the header's contract.
        call.home.set_output_folder(unsafe { arguments::os_text(path, "the path") }?);
        Ok(())
    })
}
