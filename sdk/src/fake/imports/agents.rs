//! The fake `asks`, `restrictions` and `connectors`.

pub(crate) mod asks {
    use crate::Result;
    use crate::asks::{Receipt, Standing, Subject};
    use crate::fake::imports::next;
    use crate::fake::with;

    pub fn ask(summary: &str, subject: &Subject, _: u32) -> Result<Receipt> {
        with(|host| {
            host.asked.push((summary.to_owned(), subject.clone()));
            next(&mut host.receipts, "receipts")
        })
    }

    pub fn find(_: &str, request_id: &str) -> Result<Option<Standing>> {
        Ok(with(|host| host.standings.get(request_id).cloned()))
    }
}

pub(crate) mod restrictions {
    use crate::Result;
    use crate::fake::with;
    use crate::restrictions::Allowance;
    use crate::sessions::{self, Session};

    pub fn create_session(title: Option<&str>, allowance: &Allowance) -> Result<Session> {
        Ok(with(|host| {
            let session = host.add_session(title.unwrap_or_default());
            session.allowance = Some(allowance.clone());
            session.info.clone()
        }))
    }

    pub fn is_restricted(id: &str) -> Result<bool> {
        sessions::get(id)?;
        Ok(with(|host| host.sessions[id].allowance.is_some()))
    }
}

pub(crate) mod connectors {
    use crate::connectors::{Connector, Status, Tool};
    use crate::fake::imports::next;
    use crate::fake::with;
    use crate::{Failure, Result};

    pub fn list_connectors() -> Result<Vec<Connector>> {
        let connected = |name: &String| Connector {
            name: name.clone(),
            status: Status::Connected,
        };
        Ok(with(|host| host.connectors.keys().map(connected).collect()))
    }

    pub fn list_tools(connector: &str) -> Result<Vec<Tool>> {
        with(|host| host.connectors.get(connector).cloned())
            .ok_or_else(|| Failure::not_found(format!("there is no connector {connector}")))
    }

    pub fn get_tool(connector: &str, name: &str) -> Result<Tool> {
        let mut tools = list_tools(connector)?.into_iter();
        tools
            .find(|tool| tool.name == name)
            .ok_or_else(|| Failure::not_found(format!("{connector} has no tool {name}")))
    }

    fn answer(connector: &str) -> Result<String> {
        list_tools(connector)?;
        let answer = with(|host| next(&mut host.connector_answers, "connector_answers")?)?;
        Ok(answer.to_string())
    }

    pub fn call_tool(
        connector: &str,
        name: &str,
        _: &str,
        arguments: &str,
        _: u32,
    ) -> Result<String> {
        let arguments = serde_json::from_str(arguments)?;
        with(|host| host.tool_calls.push((name.to_owned(), arguments)));
        answer(connector)
    }

    pub fn list_resources(connector: &str, _: Option<&str>, _: u32) -> Result<String> {
        answer(connector)
    }

    pub fn read_resource(connector: &str, _: &str, _: u32) -> Result<String> {
        answer(connector)
    }
}
