import {
  BaseEdge,
  Handle,
  Position,
  useUpdateNodeInternals,
  type Edge,
  type EdgeProps,
  type Node,
  type NodeProps,
} from '@xyflow/react';
import { createContext, useContext, useEffect, type ReactNode } from 'react';
import type { DiagramEdge, DiagramNode } from '../../api';
import type { Detour } from './routes';

export type FlowNode = Node<{ node: DiagramNode }>;
export type FlowEdge = Edge<{ edge: DiagramEdge; detour?: Detour }>;

/** What a page shows on the tiles. It comes by context, so that ten updates a second leave the graph itself alone. */
export interface Decoration {
  /** A status, which gives the tile its colour. */
  tone?(node: DiagramNode): string | undefined;
  /** The right of its top line. */
  mark?(node: DiagramNode): ReactNode;
  /** Its bottom line. */
  detail?(node: DiagramNode): ReactNode;
  /** The right of its region's caption. */
  caption?(head: DiagramNode): ReactNode;
}

export const DecorationContext = createContext<Decoration>({});

/** React Flow puts ids into selectors unescaped. */
export const flowId = encodeURIComponent;

export function handleOf(branch: string | null | undefined): string {
  return branch === null || branch === undefined ? 'out' : `branch-${flowId(branch)}`;
}

export function branchOf(handle: string | null | undefined): string | undefined {
  return handle?.startsWith('branch-') ? decodeURIComponent(handle.slice('branch-'.length)) : undefined;
}

export function Tile({ id, data: { node }, isConnectable }: NodeProps<FlowNode>): ReactNode {
  const { tone, mark, detail } = useContext(DecorationContext);
  const { name, type, kind, branches, undoes, part } = node;
  const role = undoes ? '↶ undo' : part;
  const measureHandles = useUpdateNodeInternals();
  const ways = JSON.stringify(branches);
  useEffect(() => measureHandles(id), [id, ways, measureHandles]);

  return (
    <div className={`tile ${kind} ${tone?.(node) ?? ''}`}>
      <Handle type="target" position={Position.Left} isConnectable={isConnectable} />
      <div className="tile-body">
        <div className="tile-line">
          <span className="tile-type" title={undoes && `It undoes “${undoes}”`}>
            {role ? `${role} · ${type}` : type}
          </span>
          {mark?.(node)}
        </div>
        <strong title={name}>{name || 'No name'}</strong>
        <div className="tile-line">{detail?.(node)}</div>
      </div>
      {branches?.map((branch) => (
        <div key={handleOf(branch)} className="tile-branch">
          <span>{branch ?? <em>any</em>}</span>
          <Handle
            type="source"
            id={handleOf(branch)}
            position={Position.Right}
            isConnectable={isConnectable}
          />
        </div>
      )) ?? (
        <Handle type="source" id={handleOf(null)} position={Position.Right} isConnectable={isConnectable} />
      )}
    </div>
  );
}

export function DetourLine({
  data,
  sourceX,
  sourceY,
  targetX,
  targetY,
  label,
  markerEnd,
}: EdgeProps<FlowEdge>): ReactNode {
  const { out, lane, back } = data!.detour!;
  return (
    <BaseEdge
      path={`M${sourceX} ${sourceY}H${out}V${lane}H${back}V${targetY}H${targetX}`}
      // Near its target, where the tile that names the branch may be far away.
      labelX={back + Math.sign(out - back) * Math.min(90, Math.abs(out - back) / 2)}
      labelY={lane}
      labelBgPadding={[3, 0]}
      {...{ label, markerEnd }}
    />
  );
}

export function Region({ data: { node } }: NodeProps<FlowNode>): ReactNode {
  const { caption } = useContext(DecorationContext);
  return (
    <div className={`region ${node.kind}`}>
      <div className="region-caption">
        <strong>{node.kind === 'loop' ? '↻ Loop' : 'Transaction'}</strong>
        {caption?.(node)}
      </div>
    </div>
  );
}
