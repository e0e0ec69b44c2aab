// The parts of OpenCode's two plugin interfaces that the plugin uses.

type Input = Record<string, unknown>;
type Environment = Record<string, string | undefined>;

export interface Context1 {
  directory: string;
}

export interface Hooks1 {
  tool: Record<
    string,
    {
      description: string;
      args: object;
      execute(
        input: Input,
        call: { sessionID: string; directory: string; abort: AbortSignal },
      ): Promise<{ output: string; title: string; metadata: object; attachments: object[] }>;
    }
  >;
  "tool.definition"(input: { toolID: string }, output: { description: string; jsonSchema?: object }): Promise<void>;
  "tool.execute.before"(input: { tool: string; sessionID: string }, output: { args: Input }): Promise<void>;
  "shell.env"(input: object, output: { env: Environment }): Promise<void>;
  "experimental.chat.system.transform"(input: { sessionID?: string }, output: { system: string[] }): Promise<void>;
}

interface Tool2 {
  name: string;
  description: string;
  input: object;
  options: { codemode: boolean };
  execute(
    input: Input,
    call: { sessionID: string; signal: AbortSignal },
  ): Promise<{ content: string | object[]; metadata: object }>;
}

type Hook<Name, Event> = (name: Name, hook: (event: Event) => void | Promise<void>) => Promise<unknown>;

export interface ToolCall2 {
  tool: string;
  input: Input;
  sessionID: string;
}

export interface Evaluation2 {
  sessionID: string;
  action: string;
  effect: "allow" | "ask" | "deny";
}

export interface Context2 {
  location: { directory: string };
  tool: {
    transform(change: (tools: { add(tool: Tool2): void }) => void): Promise<unknown>;
    hook: Hook<"execute.before", ToolCall2>;
    reload(): Promise<void>;
    list(): Promise<{ id: string }[]>;
  };
  permission: { hook: Hook<"evaluate", Evaluation2> };
  shell: { hook: Hook<"create.before", { env: Environment }> };
  session: { hook: Hook<"context", { sessionID: string; system: { type: string; text: string }[] }> };
  rpc: { register(definition: object, handlers: Record<string, () => Promise<unknown>>): Promise<unknown> };
}

declare global {
  /** OpenCode's runtime. */
  const Bun: {
    plugin(plugin: {
      name: string;
      setup(loader: { onLoad(where: { filter: RegExp }, load: () => never): void }): void;
    }): void;
  };
}
