//! The collectives that move data.

use weft_mpi::buffer::Partition;
use weft_mpi::nonblocking::StaticScope;
use weft_mpi::{Communicator, Result, scope};

use crate::{LONG, cases};

cases!(even [1, 4], varying [1, 4], vectors [1, 3], other_forms [3]);

/// The blocks that `block` gives for each rank, one after another.
fn joined(world: &Communicator, block: impl Fn(usize) -> Vec<usize>) -> Vec<usize> {
    (0..world.size()).flat_map(block).collect()
}

fn even(world: &Communicator) -> Result<()> {
    let (rank, size, root) = (world.rank(), world.size(), world.size() - 1);
    for n in [0, 2, LONG / 8] {
        let (own, all) = (vec![rank + 1; n], joined(world, |rank| vec![rank + 1; n]));
        let only_own = joined(world, |each| vec![if each == rank { rank + 1 } else { 0 }; n]);
        let at_root = |root_has: &[usize], others: &[usize]| {
            if rank == root { root_has.to_vec() } else { others.to_vec() }
        };

        let mut got = own.clone();
        world.broadcast(&mut got, root)?;
        assert_eq!(got, vec![size; n]);

        got = at_root(&vec![0; n * size], &[]);
        world.gather(&own, &mut got, root)?;
        assert_eq!(got, at_root(&all, &[]));
        got = at_root(&only_own, &own);
        world.gather_in_place(&mut got, root)?;
        assert_eq!(got, at_root(&all, &own));

        got = vec![0; n];
        world.scatter(at_root(&all, &[]), &mut got, root)?;
        assert_eq!(got, own);
        got = at_root(&all, &vec![0; n]);
        world.scatter_in_place(&mut got, root)?;
        assert_eq!(got, at_root(&all, &own));

        got = vec![0; n * size];
        world.all_gather(&own, &mut got)?;
        assert_eq!(got, all);
        got = only_own;
        world.all_gather_in_place(&mut got)?;
        assert_eq!(got, all);

        let outgoing = joined(world, |to| vec![10 * rank + to; n]);
        world.all_to_all(&outgoing, &mut got)?;
        assert_eq!(got, joined(world, |from| vec![10 * from + rank; n]));
        world.all_to_all_in_place(&mut got)?;
        assert_eq!(got, outgoing);
    }
    Ok(())
}

fn varying(world: &Communicator) -> Result<()> {
    let (rank, size, root) = (world.rank(), world.size(), world.size() / 2);
    let (counts, own) = (Vec::from_iter(0..size), vec![rank; rank]);
    let all = joined(world, |rank| vec![rank; rank]);
    let only_own = joined(world, |each| vec![if each == rank { rank } else { 0 }; each]);
    // Elsewhere the blocks do not count, whether or not they are given.
    let root_counts = if rank == root || rank % 2 == 0 { &counts[..] } else { &[] };
    let root_all = if rank == root { &all[..] } else { &[] };
    let in_place = if rank == root { &all } else { &own };

    let mut got = vec![0; root_all.len()];
    world.gather_varcount(&own, Partition::new(&mut got, root_counts), root)?;
    assert_eq!(got, root_all);
    got = if rank == root { only_own.clone() } else { own.clone() };
    world.gather_varcount_in_place(Partition::new(&mut got, root_counts), root)?;
    assert_eq!(&got, in_place);

    got = vec![0; rank];
    world.scatter_varcount(Partition::new(root_all, root_counts), &mut got, root)?;
    assert_eq!(got, own);
    got = if rank == root { all.clone() } else { vec![0; rank] };
    world.scatter_varcount_in_place(Partition::new(&mut got, root_counts), root)?;
    assert_eq!(&got, in_place);

    got = only_own;
    world.all_gather_varcount_in_place(Partition::new(&mut got, &counts))?;
    assert_eq!(got, all);
    // In falling order, with gaps.
    got = vec![99; 2 * size];
    let ranges = (0..size).rev().map(|place| 2 * place..2 * place + 1);
    world.all_gather_varcount(&rank, Partition::with_ranges(&mut got, ranges))?;
    assert_eq!(got, joined(world, |place| vec![size - 1 - place, 99]));

    let counts = Vec::from_iter((0..size).map(|other| rank + other));
    let outgoing = joined(world, |to| vec![10 * rank + to; rank + to]);
    got = vec![0; outgoing.len()];
    world.all_to_all_varcount(
        Partition::new(&outgoing, &counts),
        Partition::new(&mut got, &counts),
    )?;
    assert_eq!(got, joined(world, |from| vec![10 * from + rank; rank + from]));
    world.all_to_all_varcount_in_place(Partition::new(&mut got, &counts))?;
    assert_eq!(got, outgoing);
    Ok(())
}

fn vectors(world: &Communicator) -> Result<()> {
    let (rank, size) = (world.rank(), world.size());
    let all = joined(world, |rank| vec![rank; rank]);
    assert_eq!(world.all_gather_value(rank)?, Vec::from_iter(0..size));
    assert_eq!(world.all_gather_vec(vec![rank; rank])?, all);
    assert_eq!(world.gather_vec(vec![rank; rank], 0)?, (rank == 0).then_some(all));
    let mut values = vec![rank; 5 * rank];
    world.broadcast_vec(&mut values, size / 2)?;
    assert_eq!(values, vec![size / 2; 5 * (size / 2)]);
    let lists = Vec::from_iter((0..size).map(|to| vec![rank; to]));
    assert_eq!(
        world.all_to_all_vec(&lists)?,
        Vec::from_iter((0..size).map(|from| vec![from; rank]))
    );
    assert_eq!((world.all(rank == 0)?, world.all(true)?), (size == 1, true));
    assert_eq!((world.any(rank == 0)?, world.any(false)?), (true, false));
    Ok(())
}

fn other_forms(world: &Communicator) -> Result<()> {
    let (rank, mut word) = (world.rank(), world.rank());
    let blocks = Partition::new(vec![9; 3], &[0, 1, 2]);
    let gather = world.immediate_all_gather_varcount(StaticScope, vec![rank; rank], blocks)?;
    scope(|scope| world.immediate_broadcast(scope, &mut word, 2).map(drop))?;
    let ((_, all), status) = gather.wait_for_data();
    assert_eq!((status?.count, word, all.into_inner()), (0, 2, vec![1, 2, 2]));

    let mut gather = world.all_gather_init(vec![0], vec![0; 3])?;
    let mut broadcast = world.broadcast_init(vec![0], 1)?;
    for step in 0..3 {
        gather.buffers_mut().0[0] = step + rank;
        broadcast.buffers_mut()[0] = step * rank;
        // The ranks may start persistent collectives in different orders.
        scope(|scope| match rank {
            0 => gather.start(scope).and(broadcast.start(scope)).map(drop),
            _ => broadcast.start(scope).and(gather.start(scope)).map(drop),
        })?;
        assert_eq!(gather.buffers().1, [step, step + 1, step + 2]);
        assert_eq!(broadcast.buffers()[0], step);
    }
    Ok(())
}
