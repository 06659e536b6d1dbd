//! Memory that a communicator's ranks on one node share.

use weft_engine::Region;

use crate::environment::engine;
use crate::{Comm, Error, Result, error};

impl Comm {
    /// Whether its ranks are on more than one node.
    pub(crate) fn spans_nodes(&self) -> bool {
        self.channel().is_ok_and(|channel| !channel.team.is_one_node())
    }

    /// Memory that the first rank on each node makes, and that every rank there maps.
    pub(crate) fn share_region(&self, len: usize, alignment: usize) -> Result<Region> {
        let peers = self.group().peers();
        let first = peers.iter().position(|&peer| engine().shares_node(peer)).unwrap_or(0);
        let offer = (self.rank() == first).then(|| engine().offer_region(len).map_err(Error::from));
        let own = offer.clone().and_then(Result::ok).unwrap_or(0);
        let key = if self.spans_nodes() { self.share(own)?[first] } else { self.follow(own)? };
        let region = match offer {
            Some(Err(error)) => Err(error),
            _ if key == 0 => {
                Err(error!(NoMem, "rank {first} could not make {len} bytes of shared memory"))
            }
            _ => engine().map_region(peers[first], key, alignment).map_err(Error::from),
        };
        let region = self.agree(region);
        if self.rank() == first {
            engine().withdraw_region(key);
        }
        region
    }
}
