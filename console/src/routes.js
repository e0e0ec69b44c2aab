// Every page with its address. A page's code is run when it is first shown.

/** @typedef {{pattern: string, module: string, page: string}} Route */

/** @type {[pattern: string, module: string, page: string][]} */
const TABLE = [
  ["/", "home", "Home"],
  ["/sessions", "sessions", "Sessions"],
  ["/sessions/new", "new-session", "NewSession"],
  ["/sessions/:id", "session/index", "Session"],
  ["/sessions/:id/:tab", "session/index", "Session"],
  ["/schedules", "schedules/list", "Schedules"],
  ["/schedules/new", "schedules/editor", "Editor"],
  ["/schedules/:id", "schedules/task", "TaskPage"],
  ["/schedules/:id/edit", "schedules/editor", "Editor"],
  ["/jobs", "jobs", "Jobs"],
  ["/jobs/:id", "jobs", "JobPage"],
  ["/memories", "memories", "Memories"],
  ["/memories/learned", "memories", "Lessons"],
  ["/skills", "skills", "Skills"],
  ["/skills/:name", "skills", "Skill"],
  ["/proposals", "skills", "Proposals"],
  ["/notices", "notices", "Notices"],
  ["/actions", "actions", "Actions"],
  ["/actions/:family/:name", "actions", "ActionPage"],
  ["/admin/components", "admin/components", "Components"],
  ["/admin/components/:name", "admin/component", "Component"],
  ["/admin/install", "admin/install", "Install"],
  ["/admin/projects", "admin/projects", "Projects"],
  ["/admin/users", "admin/users", "Users"],
  ["/admin/tokens", "admin/tokens", "Tokens"],
  ["/admin/hooks", "admin/hooks", "Hooks"],
  ["/admin/hooks/:name", "admin/hooks", "Deliveries"],
  ["/admin/connectors", "admin/connectors", "Connectors"],
  ["/admin/audit", "admin/audit", "Audit"],
  ["/admin/usage", "admin/usage", "Usage"],
  ["/admin/health", "admin/health", "Health"],
];

/** @type {Route[]} */
export const ROUTES = TABLE.map(([pattern, module, page]) => ({ pattern, module, page }));

/** @typedef {[url: string, label: string, alsoCurrentAt?: string]} Entry */

/** @type {Entry[]} */
export const EVERYONES = [
  ["/", "Home"],
  ["/sessions", "Sessions"],
  ["/schedules", "Schedules"],
  ["/jobs", "Jobs"],
  ["/memories", "Memories"],
  ["/skills", "Skills", "/proposals"],
  ["/notices", "Notices"],
  ["/actions", "Actions"],
];

/** @type {Entry[]} */
export const OPERATORS = [
  ["/admin/components", "Components", "/admin/install"],
  ["/admin/projects", "Projects"],
  ["/admin/users", "Users"],
  ["/admin/tokens", "Tokens"],
  ["/admin/hooks", "Hooks"],
  ["/admin/connectors", "Connectors"],
  ["/admin/audit", "Audit"],
  ["/admin/usage", "Usage"],
  ["/admin/health", "Health"],
];
