// Cost and scheduled runs, by day, by model and by user.

import { me } from "../../lib/account.js";
import { admin, call } from "../../lib/api.js";
import { cost, count } from "../../lib/format.js";
import { html } from "../../lib/html.js";
import { shared, useLoad } from "../../lib/load.js";
import { useQuery } from "../../lib/router.js";
import { Page, Section, Select, toneOf } from "../../ui/basics.js";
import { Columns, Ranking } from "../../ui/charts.js";
import { loaded } from "../../ui/problem.js";
import { timeOf } from "../schedules/shared.js";

/** @typedef {import("../../ui/charts.js").Bar} Bar */
/** @typedef {Record<"day" | "model" | "user", Bar[]>} Tally Several bars may have one name */

const OPERATOR = "The operator";
const MAX_RUNS = 10_000;
const PERIODS = ["7", "14", "30", "90"].map((days) => /** @type {[string, string]} */ ([days, `${days} days`]));

/** As `YYYY-MM-DD`. @param {Date} date */
const dayOf = (date) => date.toLocaleDateString("sv");

/** The oldest first. @param {number} length */
function lastDays(length) {
  return Array.from({ length }, (_, index) => {
    const date = new Date();
    date.setDate(date.getDate() - (length - 1 - index));
    return dayOf(date);
  });
}

const relayUsage = shared((since) => admin("GET", "usage", { since }));

/** Users' model calls pass the relay, and the operator's are counted in each project. @param {string} since */
async function spending(since) {
  /** @type {Tally} */
  const tally = { day: [], model: [], user: [] };
  for (const { day, model, user, cost: value } of (await relayUsage(since)).usage) {
    tally.day.push({ name: day, value });
    tally.model.push({ name: model, value });
    tally.user.push({ name: user, value });
  }
  const barOf = (/** @type {Share} */ share) => ({ name: share.name, value: share.cost });
  for (const { id } of me.projects) {
    const usage = await call("session.usage", { projectId: id, since });
    tally.day.push(...usage.byDay.map(barOf));
    tally.model.push(...usage.byModel.map(barOf));
    if (usage.byDay.length > 0) tally.user.push({ name: OPERATOR, value: usage.cost });
  }
  return tally;
}

/** A user's runs are read in their place, for those who have used a model in that time. @param {string} since */
async function runs(since) {
  const [{ users }, { usage }] = await Promise.all([admin("GET", "users"), relayUsage(since)]);
  const { projects } = await admin("GET", "projects");
  const active = new Set(usage.map((/** @type {{user: string}} */ row) => row.user));
  /** @type {{user?: string, projectId?: string}[]} */
  const scopes = [{}];
  for (const { name, state, projects: folders } of users) {
    if (state === "removed" || !active.has(name)) continue;
    const theirs = projects.filter((/** @type {{path: string}} */ project) => folders.includes(project.path));
    const labels = ["personal", ...theirs.map((/** @type {Project} */ project) => project.label)];
    scopes.push(...labels.map((projectId) => ({ user: name, projectId })));
  }

  /** @type {Tally} */
  const tally = { day: [], model: [], user: [] };
  for (const { user, projectId } of scopes) {
    /** @type {{runs: Run[]}} */
    const history = await call("schedule.runs", { projectId, since, limit: MAX_RUNS }, user);
    for (const run of history.runs) {
      const one = { value: 1, bad: Number(toneOf(run.status) === "bad") };
      tally.day.push({ name: dayOf(new Date(timeOf(run))), ...one });
      tally.model.push({ name: run.model ?? "The default", ...one });
      tally.user.push({ name: user ?? OPERATOR, ...one });
    }
  }
  return tally;
}

/** One bar for each name. @param {Bar[]} bars @returns {Bar[]} */
function summed(bars) {
  return [...Map.groupBy(bars, (bar) => bar.name)].map(([name, same]) => ({
    name,
    value: same.reduce((sum, bar) => sum + bar.value, 0),
    bad: same.reduce((sum, bar) => sum + (bar.bad ?? 0), 0),
  }));
}

/** @param {Tally} tally @param {string[]} days @param {(value: number) => string} format */
function charts(tally, days, format) {
  const everyDay = [...days.map((name) => ({ name, value: 0 })), ...tally.day];
  const byDay = summed(everyDay).sort((first, second) => first.name.localeCompare(second.name));
  return html`
    <div class="charts">
      <${Columns} title="By day" bars=${byDay} format=${format} />
      <${Ranking} title="By model" bars=${summed(tally.model)} format=${format} />
      <${Ranking} title="By user" bars=${summed(tally.user)} format=${format} />
    </div>`;
}

export function Usage() {
  const [chosen, choose] = useQuery("days");
  const period = PERIODS.some(([days]) => days === chosen) ? chosen : "14";
  const days = lastDays(Number(period));
  const spent = useLoad(() => spending(days[0]), [period]);
  const ran = useLoad(() => runs(days[0]), [period]);
  return html`
    <${Page} title="Usage"
      tools=${html`<${Select} label="Period" value=${period} choices=${PERIODS} onChoose=${choose} />`}>
      <${Section} title="Cost">${loaded(spent, (tally) => charts(tally, days, cost))}<//>
      <${Section} title="Scheduled runs">${loaded(ran, (tally) => charts(tally, days, count))}<//>
    <//>`;
}
