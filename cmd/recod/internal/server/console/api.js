// Calls the daemon's console API. The admin token is kept for as long as the tab is open.

const TOKEN = "recod-token";

export class Unauthorised extends Error {}

export class Forbidden extends Error {}

// setToken keeps the token as its UTF-8 bytes, since a header cannot have other characters.
export const setToken = (token) => sessionStorage.setItem(TOKEN, String.fromCharCode(...new TextEncoder().encode(token)));

// call returns the JSON of an API route. With a body it posts. Once the signal is aborted, call never returns a result.
export async function call(route, { body, signal } = {}) {
  const token = sessionStorage.getItem(TOKEN);
  const headers = token === null ? {} : { Authorization: `Bearer ${token}` };
  const request = body ? { method: "POST", body: JSON.stringify(body) } : {};
  const response = await fetch(`api/${route}`, { ...request, headers, signal }).catch(() => {
    throw new Error("The daemon does not answer.");
  });
  if (response.status === 401) throw new Unauthorised("The daemon needs the admin token.");
  const answer = await response.json().catch(() => {
    throw new Error(`The answer has the status ${response.status}, and is not the daemon's JSON.`);
  });
  signal?.throwIfAborted();
  if (response.status === 403) throw new Forbidden(answer.detail);
  if (!response.ok) throw new Error(answer.detail);
  return answer;
}
