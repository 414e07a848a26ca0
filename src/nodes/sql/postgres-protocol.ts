import net from 'node:net';
import type { Client, Connection, PoolClient, Submittable } from 'pg';

// The parts of PostgreSQL's protocol that `pg` has no call for.

const CANCEL_TIMEOUT_MS = 3000;
const CANCEL_REQUEST_CODE = 80877102;

/** What `pg` knows of a connection and leaves out of its types. */
export type Backend = PoolClient & Client & { processID: number; secretKey: number; readyForQuery: boolean };

/**
 * Closing a connection does not stop its statement. This request, on a connection of its own, does. The server
 * closes that once it has acted. PgBouncer drops the request if either connection is closed sooner, even by half.
 */
export function requestCancel({ host, port, processID, secretKey }: Backend): Promise<void> {
  const request = Buffer.alloc(16);
  [request.length, CANCEL_REQUEST_CODE, processID, secretKey].forEach((n, i) =>
    request.writeInt32BE(n, 4 * i),
  );
  const socket = host.startsWith('/') ? net.connect(`${host}/.s.PGSQL.${port}`) : net.connect(port, host);
  socket.on('error', () => {}); // The statement then runs until the server notices that nobody is listening.
  socket.setTimeout(CANCEL_TIMEOUT_MS, () => socket.destroy()).resume();
  socket.write(request);
  return new Promise((resolve) => socket.on('close', () => resolve()));
}

/** Asks which types a statement's parameters have, without running it. */
export class Describe implements Submittable {
  private typeIds: number[] = [];
  private readonly listener = ({ dataTypeIDs }: { dataTypeIDs: number[] }): unknown =>
    (this.typeIds = dataTypeIDs);

  constructor(
    private readonly text: string,
    private readonly resolve: (typeIds: number[]) => void,
    private readonly reject: (error: unknown) => void,
  ) {}

  submit(connection: Connection): void {
    connection.once('parameterDescription', this.listener);
    connection.parse({ name: '', text: this.text, types: [] }, true);
    connection.describe({ type: 'S', name: '' }, true);
    connection.sync();
  }

  handleRowDescription(): void {}

  handleError(error: unknown, connection: Connection): void {
    connection.off('parameterDescription', this.listener);
    this.reject(error);
  }

  handleReadyForQuery(): void {
    this.resolve(this.typeIds);
  }
}
