import { createHash } from 'node:crypto';
import { posix } from 'node:path';
import type { Batch, NodeContext } from '../../define';
import type { Content } from '../content';
import { explain, fileError } from '../errors';
import { forEachFile } from '../several';
import { Places, type Place } from './places';

// A move is noted before it begins, and the note is dropped once its whole commit is done. So whichever attempt, retry
// or run comes next can tell a move that was cut short from a file that is missing, or from a name that is taken.

interface Move {
  from: Place;
  to: Place;
}

const noteOf = ({ from, to }: Move): string => JSON.stringify([from.id, to.id]);

/** Gives the new paths. If any move cannot be made, none is begun. */
export async function moveAll(
  batch: Batch<{ from: string; to: string }>,
  context: NodeContext,
): Promise<string[]> {
  const places = new Places(context);
  const moves = await movesIn(batch, places);
  const each = (work: (move: Move) => Promise<unknown>): Promise<void> =>
    forEachFile(moves, async (move) => {
      context.signal.throwIfAborted();
      await work(move).catch((error: unknown) => {
        throw explain(`${move.from.path} to ${move.to.path}`, error);
      });
    });
  if (!moves.length) return [];

  const receipts = await moves[0].to.notes(batch.lineage);
  const receipt = await receipts.note(context.idempotencyKey);
  const begun = places.owner;
  if (receipt === undefined) {
    await each((move) => whatIsLeft(move, begun));
    await each((move) => make(move, begun));
    await receipts.keepNote(context.idempotencyKey, batch.note?.text ?? 'moved');
  } else {
    batch.note?.found(receipt);
  }
  await each(async (move) => (await move.to.notes(begun)).dropNote(noteOf(move)));
  return moves.map(({ to }) => to.path);
}

/** Each move once, since every row of a file may have staged it. */
async function movesIn(batch: Batch<{ from: string; to: string }>, places: Places): Promise<Move[]> {
  const seen = new Set<string>();
  const [byFrom, byTo] = [new Map<string, Move>(), new Map<string, Move>()];
  for await (const page of batch.pages()) {
    for (const written of page) {
      const path = written.to.endsWith('/') ? written.to + posix.basename(written.from) : written.to;
      if (seen.size === seen.add(JSON.stringify([written.from, path])).size) continue;
      const move = { from: await places.at(written.from), to: await places.at(path) };
      const [sameFrom, sameTo] = [byFrom.get(move.from.id), byTo.get(move.to.id)];
      if (sameFrom && sameFrom === sameTo) continue;
      if (move.from.id === move.to.id) throw fileError(path, 'it would be moved to where it is.');
      if (sameFrom)
        throw fileError(written.from, `it would be moved both to ${sameFrom.to.path} and to ${path}.`);
      if (sameTo) throw fileError(path, `both ${sameTo.from.path} and ${written.from} would be moved there.`);
      byFrom.set(move.from.id, move);
      byTo.set(move.to.id, move);
    }
  }
  return [...byFrom.values()];
}

/** Throws if the move cannot be made. */
async function whatIsLeft(move: Move, begun: string): Promise<'all' | 'removal' | 'nothing'> {
  const { from, to } = move;
  const [source, target] = [await from.look(), await to.look()];
  if (source && !target) return 'all';
  const wasBegun = target && (await (await to.notes(begun)).note(noteOf(move))) !== undefined;
  if (wasBegun && !source) return 'nothing';
  if (!source) throw fileError(from.path, 'no such file to move.');
  if (wasBegun && source.size === target.size && (await digestOf(source)) === (await digestOf(target)))
    return 'removal';
  throw taken(move);
}

async function make(move: Move, begun: string): Promise<void> {
  const left = await whatIsLeft(move, begun);
  if (left === 'removal') return move.from.remove();
  if (left === 'nothing') return;
  await (await move.to.notes(begun)).keepNote(noteOf(move), 'begun');
  if (!(await move.to.take(move.from))) throw taken(move);
}

function taken({ from, to }: Move): Error {
  return fileError(
    to.path,
    `it exists already, and ${from.path} would replace it. Move it away, or put the date or the run's id into \`to\`.`,
  );
}

async function digestOf(content: Content): Promise<string> {
  const hash = createHash('sha256');
  for await (const chunk of content.chunks()) hash.update(chunk);
  return hash.digest('hex');
}
