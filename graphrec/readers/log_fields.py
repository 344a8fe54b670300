"""What each server calls the fields of its log."""

import re
from functools import lru_cache

_NAMES = {
    "client": "request.client_ip client_ip client.ip %a %h remote_addr c-ip remote_ip request.remote_ip remote_host"
    " remote_address client ip client_host client_addr request.remote_addr httprequest.remoteip source.ip"
    " downstream_remote_address %{c}a %{c}h",
    "forwarded": "%{cf-connecting-ip}i http_cf_connecting_ip %{x-forwarded-for}i http_x_forwarded_for xff"
    " x-forwarded-for cs(x-forwarded-for) forwarded_for request.headers.x-forwarded-for request_x-forwarded-for"
    " proxy_add_x_forwarded_for %{x-real-ip}i http_x_real_ip",
    "user": "%u remote_user cs-username user username user_id client_username user.name",
    "time": "%t time_local time_iso8601 msec start_utc start_time edge_start_timestamp time timestamp ts datetime"
    " date_time",
    "date": "date date-local",
    "request": "%r request request_line",
    "method": "%m request_method cs-method method http_method verb request.method httprequest.requestmethod"
    " client_request_method",
    "target": "request_uri request.uri client_request_uri url.original httprequest.requesturl request_url %U cs-uri"
    " cs-uri-stem request_path url path url.path client_request_path uri document_uri",
    "query": "%q args query_string query cs-uri-query url.query",
    "status": "%>s %s edge_response_status downstream_status status sc-status status_code response_code"
    " response_status httprequest.status http.response.status_code response",
    "size": "%b %B body_bytes_sent %O bytes_sent sc-bytes bytes size response_size downstream_content_size"
    " edge_response_bytes httprequest.responsesize",
    "referrer": "%{referer}i %{referrer}i http_referer http_referrer cs(referer) cs(referrer) referer referrer"
    " request.headers.referer request_referer httprequest.referer client_request_referer",
    "agent": "%{user-agent}i http_user_agent cs(user-agent) user_agent request.headers.user-agent request_user-agent"
    " httprequest.useragent user_agent.original client_request_user_agent agent ua",
    # CloudFront's cs(Host) is its own name, and a JSON log's plain `host` may be the machine's.
    "host": "%{host}i http_host x-host-header request.host request_host client_request_host authority cs-host cs(host)"
    " %V vhost host %v server_name",
    "type": "%{content-type}o sent_http_content_type sc-content-type resp_headers.content-type"
    " edge_response_content_type downstream_content-type upstream_http_content_type",
    "purpose": "%{sec-purpose}i http_sec_purpose cs(sec-purpose) request.headers.sec-purpose request_sec-purpose"
    " sec_purpose %{purpose}i http_purpose request.headers.purpose request_purpose purpose http_x_moz",
    "location": "%{location}o sent_http_location resp_headers.location downstream_location upstream_http_location",
}
"""Where a log has several for one field, the first is right: nginx's `uri` is the one after rewriting, Apache's
`%s` the status before it, and Caddy's `remote_ip` the proxy."""


def _key(name: str) -> str:
    return name if re.fullmatch("%>?.", name) else re.sub(r"[-_.@]", "", name.lower())


_RANKED = {
    _key(name): (field, rank) for field, names in _NAMES.items() for rank, name in enumerate(names.split())
}


@lru_cache(1024)
def best_places(names: tuple[str, ...]) -> dict[int, str]:
    """The field that each of these gives, by its place, but for those that another gives better."""
    known = [(*_RANKED[key], place) for place, key in enumerate(map(_key, names)) if key in _RANKED]
    return {
        place: field for field, place in {f: place for f, _, place in sorted(known, reverse=True)}.items()
    }
