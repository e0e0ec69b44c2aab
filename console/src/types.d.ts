// The shapes of the server's answers, as far as the console reads them.

// biome-ignore lint/suspicious/noExplicitAny: an answer has its type where it is used
type Json = any;
type Children = import("preact").ComponentChildren;
type Tone = "good" | "bad" | "warning" | "active" | "neutral";

interface Project {
  id: string;
  label: string;
}

interface Me {
  user: { id: string; name: string } | null;
  projects: Project[];
  operator: boolean;
  actor: string;
}

interface Loading<T> {
  value?: T;
  failure?: import("./lib/api.js").Failure;
  reload: () => void;
}

/** A manifest's parameter, and what the console's own forms add to that. */
interface Field {
  name: string;
  type?: "string" | "integer" | "number" | "boolean" | "enum" | "list" | "object" | "variant" | "file";
  label?: string;
  description?: string;
  help?: string;
  required?: boolean;
  values?: string[];
  items?: object;
  minimum?: number;
  maximum?: number;
  maxLength?: number;
  fromFile?: boolean;
  operatorOnly?: boolean;
  namesSession?: boolean;
  /** Each value with its label. A list with these is a group of checkboxes. */
  choices?: [value: string, label: string][];
  multiline?: boolean;
  secret?: boolean;
  placeholder?: string;
  value?: Json;
  /** It is folded away under "More options". */
  rare?: boolean;
}

interface Cell {
  label: string;
  path: string;
  time?: boolean;
  zone?: string;
}

type View =
  | { view: "table"; rows: string; columns: Cell[]; empty: string }
  | { view: "fields"; fields: Cell[] }
  | { view: "text"; path: string }
  | { view: "sections"; rows: string; heading: Cell[]; text: string };

interface Action {
  name: string;
  title: string;
  audience: "agents" | "operator" | "person" | "component";
  readOnly: boolean;
  scope: "none" | "optional" | "directory" | "project";
  parameters: Field[];
  show: View[];
  attaches?: boolean;
}

interface Family {
  name: string;
  description: string;
  actions: Action[];
}

interface Attachment {
  name: string;
  mediaType: string;
  data?: string;
}

interface PendingRequest {
  id: string;
  sessionId: string;
  kind: "permission" | "question";
  summary: string;
  options?: string[];
  command?: string;
  diff?: string;
  clientAction?: object;
}

interface SessionStatus {
  type: "idle" | "busy" | "retry" | "waiting" | "unknown";
  message?: string;
  requests?: PendingRequest[];
}

interface LastTurn {
  outcome: "succeeded" | "failed" | "aborted" | "interrupted";
  reason?: string;
}

interface SessionRow {
  id: string;
  title: string;
  time: { updated: number; archived?: number };
  model: string | null;
  cost: number;
  parentID?: string;
  status?: SessionStatus;
  lastTurn?: LastTurn;
}

interface ToolCall {
  id: string;
  name: string;
  input: Json;
  outcome: "running" | "succeeded" | "failed";
  output?: string;
}

interface Message {
  id: string;
  role: "user" | "assistant";
  createdAt: number;
  text: string;
  tools?: ToolCall[];
}

interface Transcript {
  sessionId: string;
  title: string;
  archived?: boolean;
  updatedAt: number;
  sessionStatus: SessionStatus;
  lastTurn?: LastTurn;
  goal?: { status: string; note: string };
  messages: Message[];
}

type LivePart = { kind: "text" | "reasoning" | "gap"; text: string } | { kind: "tool"; call: ToolCall };

interface Share {
  name: string;
  cost: number;
  tokens: Record<"input" | "output" | "reasoning" | "cacheRead" | "cacheWrite", number>;
}

interface Task {
  id: string;
  name: string;
  enabled: boolean;
  schedule: {
    kind: "daily" | "weekly" | "once" | "cron";
    times?: string[];
    weekdays?: number[];
    date?: string;
    time?: string;
    cron?: string;
    timezone: string;
  };
  execution: {
    prompt: string;
    providerID?: string;
    modelID?: string;
    agent?: string;
    goalEnabled?: boolean;
    freshWorktree?: boolean;
    permissionAutoAccept?: boolean;
    maxCost?: number;
  };
  state: { lastStatus: string; nextRunAt?: number; disabledReason?: string };
  loopFile?: string;
}

interface Run {
  status: string;
  scheduledFor?: number;
  startedAt?: number;
  durationMs?: number;
  sessionId?: string;
  reason?: string;
  answer?: string;
  cost?: number;
  projectId?: string;
  taskId?: string;
  taskName?: string;
  model?: string;
}

interface Job {
  jobId: string;
  status: string;
  title: string;
  createdAt: number;
  sessionId: string | null;
  error: string | null;
  prompt?: string;
  report?: string | null;
}

interface InstalledComponent {
  name: string;
  version: string;
  description: string;
  problem?: string;
  digest: string;
  builtIn: boolean;
  state: "enabled" | "disabled" | "damaged";
  needs: string[];
  grants: { grant: string; projects: string[] | null }[];
  limits: Record<string, number>;
  canRollBack: boolean;
  origin: { address: string } | null;
  config: Record<string, string>;
  secrets: { name: string; host: string }[];
  storedBytes: number;
  meanings: Record<string, string>;
  declaredConfig: { name: string; description: string; required: boolean; default: string | null }[];
  declaredSecrets: { name: string; description: string; host: string | null; inUrl: boolean }[];
}

interface AuditEntry {
  kind: "call" | "denial" | "change" | "authentication";
  time: number;
  who: string;
  actor: string;
  action: string;
  outcome: string;
  durationUs: number;
}
