import {
  Background,
  Controls,
  MarkerType,
  ReactFlow,
  ReactFlowProvider,
  useReactFlow,
  useStore,
} from '@xyflow/react';
import type { NodeChange } from '@xyflow/react';
import { useEffect, useMemo, useState, type DragEvent, type KeyboardEvent, type ReactNode } from 'react';
import type { Diagram, DiagramEdge, DiagramNode, Point } from '../../api';
import { edgeKey } from '../../diagram';
import { TILE_WIDTH, boxOf, layOut, regionsOf, viewportFor, type Box, type Positions } from './layout';
import { detoursOf } from './routes';
import {
  DecorationContext,
  DetourLine,
  type FlowEdge,
  Region,
  Tile,
  branchOf,
  flowId,
  handleOf,
  type Decoration,
  type FlowNode,
} from './tiles';

/** What a drag from the palette carries. */
export const NODE_TYPE_DATA = 'application/x-fanfold-type';

const NODE_TYPES = { tile: Tile, region: Region };
const EDGE_TYPES = { detour: DetourLine };
const FIT = { padding: 0.06, maxZoom: 1 };
const NOT_MOVED: Positions = new Map();

export interface Editing {
  onConnect(edge: DiagramEdge): void;
  onDisconnect(edge: DiagramEdge): void;
  onRemove(id: string): void;
  /** Gets every tile's position, and settles once the diagram has them. */
  onMove(positions: [string, Point][]): Promise<unknown>;
  onDrop(type: string, at: Point, positions: [string, Point][]): void;
}

interface CanvasProps {
  diagram: Diagram;
  decoration: Decoration;
  selected?: string;
  /** What to show if nothing is selected and not all fits. */
  focus?: string;
  onSelect(id: string | undefined): void;
  /** Without it the canvas is read-only. */
  editing?: Editing;
  children?: ReactNode;
}

export function Canvas(props: CanvasProps): ReactNode {
  return (
    <ReactFlowProvider>
      <DecorationContext value={props.decoration}>
        <Flow {...props} />
      </DecorationContext>
    </ReactFlowProvider>
  );
}

function Flow({ diagram, selected, focus, onSelect, editing, children }: CanvasProps): ReactNode {
  const flow = useReactFlow();
  const [moved, setMoved] = useState(NOT_MOVED);
  const [selectedEdge, setSelectedEdge] = useState<string>();
  const width = useStore((state) => state.width);
  const height = useStore((state) => state.height);
  const laidOut = useMemo(() => layOut(diagram, { width, height }), [diagram, width, height]);
  const positions = useMemo(() => new Map([...laidOut, ...moved]), [laidOut, moved]);
  const nodes = useMemo(() => flowNodes(diagram, positions, selected), [diagram, positions, selected]);
  const isEditable = editing !== undefined;
  const edges = useMemo(
    () => flowEdges(diagram, positions, isEditable, selectedEdge),
    [diagram, positions, isEditable, selectedEdge],
  );

  const isPlaced = diagram.nodes.some(({ position }) => position);
  const unplaced = diagram.nodes.filter(({ position }) => !position).length;
  function fit(): void {
    void flow.setViewport(viewportFor(diagram, positions, { width, height }, selected ?? focus));
  }
  useEffect(fit, [flow, width, height]);
  // What the user has placed is in view already, and must stay under the pointer.
  useEffect(() => void (isPlaced || fit()), [isPlaced, unplaced]);

  function onNodesChange(changes: NodeChange<FlowNode>[]): void {
    const picks = changes.filter((change) => change.type === 'select');
    const picked = picks.find((pick) => pick.selected);
    if (picks.length) onSelect(picked && decodeURIComponent(picked.id));

    const move = changes.find((change) => change.type === 'position');
    if (!move?.position) return;
    const next = new Map(moved).set(decodeURIComponent(move.id), move.position);
    setMoved(next);
    if (move.dragging) return;
    void editing
      ?.onMove(rounded(new Map([...laidOut, ...next])))
      .finally(() => setMoved((now) => (now === next ? NOT_MOVED : now)));
  }

  function onKeyDown({ key, target }: KeyboardEvent): void {
    const element = target as Element;
    if ((key !== 'Delete' && key !== 'Backspace') || element.closest('button, a')) return;
    const focused = element.closest<HTMLElement>('.react-flow__node')?.dataset.id;
    const edge = edges.find((each) => each.selected)?.data?.edge;
    if (focused !== undefined) editing?.onRemove(decodeURIComponent(focused));
    else if (edge) editing?.onDisconnect(edge);
    else if (selected !== undefined) editing?.onRemove(selected);
  }

  function onDrop(event: DragEvent): void {
    event.preventDefault();
    const type = event.dataTransfer.getData(NODE_TYPE_DATA);
    const { x, y } = flow.screenToFlowPosition({ x: event.clientX, y: event.clientY });
    if (type)
      editing?.onDrop(type, { x: Math.round(x - TILE_WIDTH / 2), y: Math.round(y) }, rounded(positions));
  }

  return (
    <section
      className={`canvas ${isEditable ? 'editable' : ''}`}
      aria-label="Canvas"
      tabIndex={-1}
      onKeyDown={onKeyDown}
    >
      <ReactFlow
        nodes={nodes}
        edges={edges}
        nodeTypes={NODE_TYPES}
        edgeTypes={EDGE_TYPES}
        onNodesChange={onNodesChange}
        onEdgesChange={(changes) =>
          setSelectedEdge(
            changes.filter((change) => change.type === 'select').find((pick) => pick.selected)?.id,
          )
        }
        // Delete goes by the focus, which a click on an edge would leave on a tile.
        onEdgeClick={({ currentTarget }) => currentTarget.closest('section')!.focus()}
        onConnect={({ source, target, sourceHandle }) =>
          editing?.onConnect({
            from: decodeURIComponent(source),
            to: decodeURIComponent(target),
            branch: branchOf(sourceHandle),
          })
        }
        onDragOver={editing && ((event) => event.preventDefault())}
        onDrop={onDrop}
        nodesDraggable={isEditable}
        nodesConnectable={isEditable}
        edgesFocusable={false}
        nodeDragThreshold={4}
        nodeClickDistance={4}
        deleteKeyCode={null}
        selectionKeyCode={null}
        multiSelectionKeyCode={null}
        panActivationKeyCode={null}
        minZoom={0.1}
        colorMode="system"
      >
        <Background gap={20} />
        <Controls showInteractive={false} fitViewOptions={FIT} />
      </ReactFlow>
      {children}
    </section>
  );
}

function rounded(positions: Positions): [string, Point][] {
  return [...positions].map(([id, { x, y }]) => [id, { x: Math.round(x), y: Math.round(y) }]);
}

/** With `measured` given, React Flow keeps a node's handles when it gets a new object for it. */
function boxed(node: DiagramNode, { x, y, ...size }: Box): Omit<FlowNode, 'id'> {
  return { data: { node }, position: { x, y }, ...size, measured: size };
}

function flowNodes(diagram: Diagram, positions: Positions, selected: string | undefined): FlowNode[] {
  const inert = { selectable: false, draggable: false, focusable: false, zIndex: -1 };
  const regions = regionsOf(diagram, positions).map(([head, box]) => ({
    id: `region/${flowId(head.id)}`,
    type: 'region',
    ...boxed(head, box),
    ...inert,
  }));
  const tiles = diagram.nodes.map((node) => ({
    id: flowId(node.id),
    type: 'tile',
    ...boxed(node, boxOf(node, positions)),
    selected: node.id === selected,
    ariaLabel: node.name,
    ...(node.generated && { draggable: false }),
  }));
  return [...regions, ...tiles];
}

function flowEdges(
  diagram: Diagram,
  positions: Positions,
  isEditable: boolean,
  selected?: string,
): FlowEdge[] {
  const { nodes, edges } = diagram;
  const detours = detoursOf(diagram, positions);
  const waysOut = new Map(nodes.map(({ id, branches = [null] }) => [id, branches]));
  const byId = new Map(edges.map((edge) => [flowId(edgeKey(edge)), edge]));
  return [...byId].map(([id, edge]) => {
    const ways = waysOut.get(edge.from)!;
    const detour = detours.get(edge);
    return {
      id,
      source: flowId(edge.from),
      // An edge for a branch that does not exist has its finding, and is still drawn so that it can be removed.
      sourceHandle: handleOf(ways.includes(edge.branch ?? null) ? edge.branch : ways[0]),
      target: flowId(edge.to),
      type: detour ? 'detour' : 'default',
      data: { edge, detour },
      label: edge.on ?? (detour && edge.branch),
      labelBgPadding: [0, 1],
      className: edge.undo ? 'undo' : edge.on,
      selected: id === selected,
      selectable: isEditable && !edge.fixed,
      ariaLabel: `${edge.from} to ${edge.to}`,
      markerEnd: { type: MarkerType.ArrowClosed, width: 14, height: 14 },
    };
  });
}
