//! Collectives on the library's own small host values.

use bytemuck::Pod;
use weft_engine::{Blocks, Buffer, Collective};

use crate::staging::lend;
use crate::{Comm, Error, Result};

impl Comm {
    fn on_words<T: Pod, U: Pod>(
        &self,
        input: &[T],
        output: &mut [U],
        collective: impl FnOnce(Buffer, Buffer) -> Collective,
    ) -> Result<()> {
        let team = &self.channel()?.team;
        lend(input, output, |engine, input, output| {
            engine.collective(team, team.next_turn(), collective(input, output))
        })
    }

    /// Every rank's value, in rank order. On an intercommunicator these are the ranks of its team.
    pub(crate) fn share<T: Pod>(&self, own: T) -> Result<Vec<T>> {
        let mut all = vec![own; self.channel()?.team.size()];
        self.on_words(&[own], &mut all, |input, outputs| Collective::Allgather {
            input: Some(input),
            outputs: Blocks::Even(outputs),
        })?;
        Ok(all)
    }

    /// Rank 0's value.
    pub(crate) fn follow<T: Pod>(&self, own: T) -> Result<T> {
        let mut value = [own];
        self.spread(0, &mut value)?;
        Ok(value[0])
    }

    fn spread<T: Pod>(&self, root: usize, values: &mut [T]) -> Result<()> {
        self.on_words::<T, T>(&[], values, |_, buffer| Collective::Broadcast { root, buffer })
    }

    /// Has `root` alone do `work`, and gives every rank its bytes or its error.
    pub(crate) fn relay(
        &self,
        root: usize,
        work: impl FnOnce() -> Result<Vec<u8>>,
    ) -> Result<Vec<u8>> {
        let (class, mut bytes) = match if self.rank() == root { work() } else { Ok(Vec::new()) } {
            Ok(bytes) => (usize::MAX, bytes),
            Err(error) => (error.class() as usize, error.to_string().into_bytes()),
        };
        let mut head = [class, bytes.len()];
        self.spread(root, &mut head)?;
        bytes.resize(head[1], 0);
        self.spread(root, &mut bytes)?;
        match crate::Class::ALL.get(head[0]) {
            Some(&class) => {
                Err(Error::new(class, format_args!("{}", String::from_utf8_lossy(&bytes))))
            }
            None => Ok(bytes),
        }
    }

    /// Sends list i to rank i, and returns the list that each rank sent here.
    pub(crate) fn trade(&self, lists: &[Vec<i64>]) -> Result<Vec<Vec<i64>>> {
        self.require_intra()?;
        let sent: Vec<usize> = lists.iter().map(Vec::len).collect();
        let mut received = vec![0usize; self.size()];
        self.on_words(&sent, &mut received, |inputs, outputs| Collective::Alltoall {
            inputs: Some(Blocks::Even(inputs)),
            outputs: Blocks::Even(outputs),
        })?;

        let cut = |buffer: Buffer, lens: &[usize]| {
            let ends = lens.iter().scan(0, |end, len| {
                let start = std::mem::replace(end, *end + len * size_of::<i64>());
                Some(buffer.window(start..*end))
            });
            Blocks::Each(ends.collect())
        };
        let mut words = vec![0i64; received.iter().sum()];
        self.on_words(&lists.concat(), &mut words, |inputs, outputs| Collective::Alltoall {
            inputs: Some(cut(inputs, &sent)),
            outputs: cut(outputs, &received),
        })?;
        let mut words = words.into_iter();
        Ok(received.iter().map(|&len| words.by_ref().take(len).collect()).collect())
    }

    /// Makes one rank's failure everyone's, so that a collective call ends the same way everywhere.
    pub(crate) fn agree<T>(&self, own: Result<T>) -> Result<T> {
        let classes = self.share(own.as_ref().map_or_else(|error| error.class() as i32, |_| -1))?;
        let value = own?;
        match classes.iter().position(|&class| class >= 0) {
            None => Ok(value),
            Some(rank) => {
                let class = crate::Class::ALL[classes[rank] as usize];
                Err(Error::new(
                    class,
                    format_args!("it failed on rank {rank}: {}", class.meaning()),
                ))
            }
        }
    }
}
