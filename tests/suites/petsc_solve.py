"""Solves Poisson's equation on a cube with PETSc: petsc_solve.py gamg|hypre|mumps.

The answer is checked with NumPy alone, so that a fault in MPI cannot hide in the check too.
"""

import sys

import numpy as np
from numpy.typing import NDArray
from petsc4py import PETSc  # type: ignore[import-not-found]

SIDE = 20
TOLERANCE = 1e-8
# Multigrid needs about ten. Many more would mean a broken preconditioner.
MAX_ITERATIONS = 30

METHODS = {
    "gamg": "-ksp_type cg -pc_type gamg",
    "hypre": "-ksp_type cg -pc_type hypre -pc_hypre_type boomeramg",
    "mumps": "-ksp_type preonly -pc_type lu -pc_factor_mat_solver_type mumps",
}


def laplacian(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Applies the seven-point stencil, with zero beyond the faces."""
    padded = np.pad(values.reshape(SIDE, SIDE, SIDE), 1)
    result = 6 * padded
    for axis in range(3):
        result -= np.roll(padded, 1, axis) + np.roll(padded, -1, axis)
    return result[1:-1, 1:-1, 1:-1].ravel()


def assemble() -> PETSc.Mat:
    """Makes the stencil's matrix. Rows are dealt in turn, so most travel to their owner."""
    matrix = PETSc.Mat().createAIJ(SIDE**3, nnz=(7, 7))
    for row in range(matrix.comm.rank, SIDE**3, matrix.comm.size):
        matrix[row, row] = 6
        for stride in (1, SIDE, SIDE**2):
            for step in (-1, 1):
                if 0 <= row // stride % SIDE + step < SIDE:
                    matrix[row, row + step * stride] = -1
    matrix.assemble()
    return matrix


def main(method: str) -> None:
    exact = np.random.default_rng(1).random(SIDE**3)
    load = laplacian(exact)
    matrix = assemble()
    solution, right_side = matrix.createVecs()
    right_side.array[:] = load[slice(*right_side.owner_range)]

    PETSc.Options().insertString(METHODS[method])
    solver = PETSc.KSP().create()
    solver.setOperators(matrix)
    solver.setTolerances(rtol=TOLERANCE / 100, max_it=MAX_ITERATIONS)
    solver.setFromOptions()
    solver.solve(right_side, solution)
    if not solver.is_converged:
        sys.exit(f"no convergence: reason {solver.reason} after {solver.its} iterations")

    gather, whole = PETSc.Scatter.toAll(solution)
    gather.scatter(solution, whole)
    residual = np.linalg.norm(load - laplacian(whole.array)) / np.linalg.norm(load)
    error = np.linalg.norm(whole.array - exact) / np.linalg.norm(exact)
    figures = f"{solver.its} iterations, residual {residual:.0e}, error {error:.0e}"
    if not (residual < TOLERANCE and error < TOLERANCE):
        sys.exit(f"wrong answer: {figures}")
    PETSc.Sys.Print(f"solved: {figures}")


if __name__ == "__main__":
    main(sys.argv[1])
