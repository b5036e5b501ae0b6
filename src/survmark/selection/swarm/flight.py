"""One swarm of fixed-size marker sets: how its particles move and how they are scored.

Only a set that beats its particle's own best changes what happens next. So a set is fitted only
if the leader's fit cannot rule it out, from the coefficients that its markers had in earlier fits,
and only until the engine proves that it cannot win. None of this alters the swarm's path.
"""

from typing import NamedTuple

import numpy as np

from survmark.compiled import inlined, inner, kernel, leaf
from survmark.cox.engine import CONVERGED, FITTED, SETTLED, UNBOUNDED, challenge
from survmark.cox.likelihood import evaluate_unsorted
from survmark.cox.residuals import deviance_residuals
from survmark.cox.risk_sets import RiskSets
from survmark.selection.swarm.bound import Anchor, ceiling_of, no_anchor, set_anchor

# Each epoch, the chance that a slot takes a marker from each source. Otherwise it keeps its own.
FROM_OWN_BEST, FROM_LEADER, AT_RANDOM = 0.2, 0.7, 0.03
MARGIN = 1e-6  # a smaller gain is rounding error, such as between two copies of a marker
_WORK_PER_CALL = 20_000_000  # cells fitted between two chances to notice Ctrl-C


class SearchSpace(NamedTuple):
    """What every swarm of one search shares. A marker is a position in ``first``."""

    x: np.ndarray
    risk: RiskSets
    event: np.ndarray
    fixed: np.ndarray  # rows of x in every model
    first: np.ndarray  # each marker's first row of x
    width: np.ndarray  # and its number of rows, which exceeds one for a category
    tag: np.ndarray  # a random 64-bit number for each marker; a set is known by their sum
    origin: np.ndarray  # the markers that particles start from
    by_residuals: bool


class Swarm(NamedTuple):
    """A swarm in flight."""

    position: np.ndarray  # particles by slots
    own_best: np.ndarray
    own_fitness: np.ndarray
    leader: np.ndarray  # the swarm's best set
    trace: np.ndarray  # its fitness after each epoch
    held: np.ndarray  # scratch: whether the moving particle holds each marker
    warm: np.ndarray  # a starting coefficient for each row of x
    seen: np.ndarray  # a hash table of the sets already scored
    ceiling: np.ndarray  # their fitness, or a bound on it if the fit was abandoned
    exact: np.ndarray
    rows: np.ndarray  # a set's rows of x; in the end, the leader's
    counts: np.ndarray  # different sets weighed, and fits with an unbounded marker


def fly(
    space: SearchSpace, size: int, particles: int, epochs: int, rng: np.random.Generator
) -> Swarm:
    """Run one swarm of sets of ``size`` markers. Its first epoch scores the starting positions."""
    widest = len(space.fixed) + size * space.width.max()
    table = 1 << (2 * particles * epochs).bit_length()
    swarm = Swarm(
        position=np.zeros((particles, size), np.int64),
        own_best=np.zeros((particles, size), np.int64),
        own_fitness=np.full(particles, -np.inf),
        leader=np.zeros(size, np.int64),
        trace=np.empty(epochs),
        held=np.zeros(len(space.first), np.bool_),
        warm=np.zeros(len(space.x)),
        seen=np.zeros(table, np.int64),
        ceiling=np.empty(table),
        exact=np.empty(table, np.bool_),
        rows=np.zeros(widest, np.int64),
        counts=np.zeros(2, np.int64),
    )
    anchor = no_anchor(len(space.x), space.risk, widest)
    stride = max(1, _WORK_PER_CALL // (particles * len(space.event) * (size + len(space.fixed))))
    for epoch in range(0, epochs, stride):
        _advance(space, swarm, anchor, epoch, min(epoch + stride, epochs), rng)
    return swarm._replace(rows=swarm.rows[: write_rows(space, swarm.leader, swarm.rows)])


@inlined
def write_rows(space: SearchSpace, markers: np.ndarray, rows: np.ndarray) -> int:
    """Write the rows of ``x`` in the model that holds these markers, and count them."""
    count = space.fixed.size
    for j in range(count):
        rows[j] = space.fixed[j]
    for marker in markers:
        for level in range(space.width[marker]):
            rows[count] = space.first[marker] + level
            count += 1
    return count


@leaf
def scatter(
    position: np.ndarray, origin: np.ndarray, held: np.ndarray, rng: np.random.Generator
) -> None:
    """Fill a particle with different markers drawn from ``origin``."""
    for slot in range(position.size):
        marker = origin[int(rng.random() * origin.size)]
        while held[marker]:
            marker = origin[int(rng.random() * origin.size)]
        position[slot], held[marker] = marker, True
    for marker in position:
        held[marker] = False


@leaf
def move_particle(
    position: np.ndarray,
    own_best: np.ndarray,
    leader: np.ndarray,
    held: np.ndarray,
    before: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Let each slot take a marker that the particle lacks; force a swap if nothing changes."""
    size = position.size
    if size == held.size:
        return
    for slot in range(size):
        before[slot], held[position[slot]] = position[slot], True
    for turn in range(size + 1):
        slot, marker = turn, -1
        if turn < size:
            draw = rng.random()
        else:
            for old in before:
                if not held[old]:
                    slot = -1
            if slot < 0:
                break
            slot, draw = int(rng.random() * size), FROM_OWN_BEST + FROM_LEADER
        if draw < FROM_OWN_BEST + FROM_LEADER:
            lacking = 0
            for k in range(size):
                offered = own_best[k] if draw < FROM_OWN_BEST else leader[k]
                if not held[offered]:
                    lacking += 1
                    if lacking == 1 or rng.random() * lacking < 1.0:
                        marker = offered
        elif draw < FROM_OWN_BEST + FROM_LEADER + AT_RANDOM:
            while marker < 0 or held[marker]:
                marker = int(rng.random() * held.size)
        if marker >= 0:
            held[position[slot]], held[marker], position[slot] = False, True, marker
    for marker in position:
        held[marker] = False


@kernel
def _advance(
    space: SearchSpace,
    swarm: Swarm,
    anchor: Anchor,
    first: int,
    stop: int,
    rng: np.random.Generator,
) -> None:
    # Taking a field in the loop would count a reference each time.
    x, risk, _, fixed, _, _, tag, origin, by_residuals = space
    positions, own_best, own_fitness, leader, trace, held = swarm[:6]
    warm, seen, ceiling, exact, rows, counts = swarm[6:]
    particles, size = own_best.shape
    before, start, no_ridge = np.empty(size, np.int64), np.empty(rows.size), np.zeros(rows.size)
    for epoch in range(first, stop):
        record, winner = trace[epoch - 1] if epoch else -np.inf, -1 if epoch else 0
        for particle in range(particles):
            position = positions[particle]
            if epoch:
                move_particle(position, own_best[particle], leader, held, before, rng)
            else:
                scatter(position, origin, held, rng)
            target = own_fitness[particle] + MARGIN

            key = 0
            for marker in position:
                key += tag[marker]
            entry = key & (seen.size - 1)
            while seen[entry] != key and seen[entry] != 0:
                entry = (entry + 1) & (seen.size - 1)
            if seen[entry] == 0 or not (exact[entry] or ceiling[entry] <= target):
                count = write_rows(space, position, rows)
                counts[0] += seen[entry] == 0
                bound = ceiling_of(anchor, x, risk, rows[:count], own_fitness[particle])
                if bound < np.inf:
                    seen[entry], ceiling[entry], exact[entry] = key, bound, False
                    continue
                z, own = anchor.z, anchor.asked[:count]
                hurdle, tolerance = (-np.inf, CONVERGED) if by_residuals else (target, SETTLED)
                # A warm start can make a redundant marker look unbounded, so try that one cold.
                for cold in range(2):
                    for j in range(count):
                        start[j] = 0.0 if cold else warm[rows[j]]
                    fit = challenge(z, risk, own, start, no_ridge, hurdle, tolerance)
                    abandoned, unbounded = fit.loglik == -np.inf, False
                    for j in range(fixed.size, count):
                        unbounded |= fit.status[j] == UNBOUNDED and not abandoned
                    if not unbounded:
                        break
                counts[1] += unbounded
                fitness = hurdle if abandoned else -np.inf if unbounded else fit.loglik
                if by_residuals and not unbounded:
                    fitness = -_squared_residuals(space, rows[:count], fit.coef)
                seen[entry], ceiling[entry], exact[entry] = key, fitness, not abandoned
                if fitness > target:
                    if epoch and fitness > record and not by_residuals:
                        set_anchor(anchor, x, risk, rows[:count], fit.coef)
                    for j in range(count):
                        if fit.status[j] == FITTED and (fitness > record or warm[rows[j]] == 0.0):
                            warm[rows[j]] = fit.coef[j]

            if ceiling[entry] > target or epoch == 0:
                own_fitness[particle] = ceiling[entry]
                for slot in range(size):
                    own_best[particle, slot] = position[slot]
                if ceiling[entry] > record + MARGIN:
                    record, winner = ceiling[entry], particle
        trace[epoch] = record
        if winner >= 0:
            for slot in range(size):
                leader[slot] = own_best[winner, slot]


@inner
def _squared_residuals(space: SearchSpace, rows: np.ndarray, coef: np.ndarray) -> float:
    x, eta = space.x, np.zeros(space.event.size)
    for j in range(rows.size):
        row, weight = rows[j], coef[j]
        for i in range(eta.size):
            eta[i] += weight * x[row, i]
    total = 0.0
    for residual in deviance_residuals(space.event, evaluate_unsorted(eta, space.risk)[1]):
        total += residual * residual
    return total
