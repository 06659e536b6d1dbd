//! Several steps of one task at a time.

use std::future::poll_fn;
use std::ops::Range;
use std::task::Poll;

/// Runs the futures, at most `depth` at a time. After a failure it starts no more, lets the others
/// end, and gives the first failure.
pub(crate) async fn each<F, E>(depth: usize, mut futures: impl Iterator<Item = F>) -> Result<(), E>
where
    F: Future<Output = Result<(), E>>,
{
    let (mut running, mut failure) = (Vec::new(), None);
    poll_fn(|context| {
        let mut index = 0;
        loop {
            if index == running.len() {
                match (running.len() < depth && failure.is_none()).then(|| futures.next()).flatten()
                {
                    Some(future) => running.push(Box::pin(future)),
                    None if running.is_empty() => {
                        return Poll::Ready(failure.take().map_or(Ok(()), Err));
                    }
                    None => return Poll::Pending,
                }
            }
            match running[index].as_mut().poll(context) {
                Poll::Pending => index += 1,
                Poll::Ready(result) => {
                    drop(running.remove(index));
                    failure = failure.take().or(result.err());
                }
            }
        }
    })
    .await
}

/// `0..len` in pieces of at most `size`.
pub(crate) fn pieces(len: usize, size: usize) -> impl Iterator<Item = Range<usize>> {
    (0..len).step_by(size).map(move |start| start..len.min(start + size))
}
