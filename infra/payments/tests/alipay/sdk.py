"""Runs Alipay's SDK for Python against the stand-in. `sdks.rs` gives the input and judges the report."""

import copy
import http.client
import importlib
import json
import sys
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

import rsa
from alipay.aop.api.AlipayClientConfig import AlipayClientConfig
from alipay.aop.api.DefaultAlipayClient import DefaultAlipayClient
from alipay.aop.api.exception.Exception import ResponseException
from alipay.aop.api.util import WebUtils
from alipay.aop.api.util.SignatureUtils import get_sign_content, sign_with_rsa2, verify_with_rsa
from Crypto.PublicKey import RSA

INPUT = json.loads(sys.argv[1])
GATEWAY = urlsplit(INPUT["gateway"])


def connect(url: str, query: str, timeout: float = 60) -> tuple[str, http.client.HTTPConnection]:
    """Replaces the SDK's own function, which cannot use any port but 80 and 443."""
    return f"{urlsplit(url).path}?{query}", http.client.HTTPConnection(GATEWAY.netloc, timeout=timeout)


WebUtils.get_http_connection = connect


def browse(verb: str, url: str) -> bytes:
    path, connection = connect(url, urlsplit(url).query)
    connection.request(verb, path)
    return connection.getresponse().read()


def read(name: str) -> str:
    return Path(INPUT["keys"], name).read_text().strip()


# The SDK takes private keys only in PKCS#1.
APP_KEY, ALIPAY_KEY = (
    RSA.import_key(read(f"{owner}-key.pem")).export_key().decode() for owner in ("merchant", "provider")
)


def client(private_key: str = APP_KEY, public_key: str = "provider-public.pem") -> DefaultAlipayClient:
    config = AlipayClientConfig()
    config.server_url = INPUT["gateway"]
    config.app_id = INPUT["app_id"]
    config.app_private_key = private_key
    config.alipay_public_key = read(public_key)
    config.timeout = 60
    return DefaultAlipayClient(config)


def class_for(method: str, package: str, suffix: str) -> Any:
    name = method.title().replace(".", "") + suffix
    return getattr(importlib.import_module(f"alipay.aop.api.{package}.{name}"), name)


def model_of(method: str, content: dict[str, Any]) -> Any:
    return class_for(method, "domain", "Model").from_alipay_dict(copy.deepcopy(content))


def knows_all_fields(method: str, content: dict[str, Any]) -> bool:
    """The SDK's models drop every field that Alipay's specification does not have."""
    return bool(model_of(method, content).to_alipay_dict() == content)


def request_for(method: str, content: dict[str, Any]) -> Any:
    request = class_for(method, "request", "Request")(biz_model=model_of(method, content))
    request.udf_params = {"app_auth_token": INPUT["token"]}
    return request


def call(method: str, content: dict[str, Any], caller: Any = None) -> Any:
    """Calls a method for the merchant. The SDK verifies the answer, and reads it into its own class."""
    method = f"alipay.{method}"
    response = class_for(method, "response", "Response")()
    response.parse_response_content((caller or client()).execute(request_for(method, content)))
    return response


def open_trade(number: str) -> dict[str, Any]:
    content = {
        "out_trade_no": number,
        "total_amount": "10.00",
        "subject": "双人套餐",
        "product_code": "FAST_INSTANT_TRADE_PAY",
        "extend_params": {"royalty_freeze": "true"},
    }
    browse("GET", client().page_execute(request_for("alipay.trade.page.pay", content), "GET"))
    return {"out_trade_no": number}


def answers() -> dict[str, Any]:
    seen = {"unknown": call("trade.query", {"out_trade_no": "sdk_unknown"}).sub_code}
    unpaid = open_trade("sdk_unpaid")
    call("trade.close", unpaid)
    seen["closed"] = call("trade.query", unpaid).trade_status

    paid = open_trade("sdk_paid")
    browse("POST", "/pay/sdk_paid")
    trade = call("trade.query", paid)
    seen["paid"] = trade.trade_status

    split = {"trade_no": trade.trade_no, "out_request_no": "split"}

    def settle(receiver: str) -> Any:
        entries = [{"trans_in": receiver, "amount": "1.00"}]
        content = {**split, "royalty_parameters": entries, "extend_params": {"royalty_finish": "true"}}
        return call("trade.order.settle", content)

    seen["split_without_relation"] = settle("2088000000000009").sub_code
    receivers = [{"type": "userId", "account": INPUT["site"]}]
    call("trade.royalty.relation.bind", {"out_request_no": "bind", "receiver_list": receivers})
    settle(INPUT["site"])
    seen["split"] = call("trade.order.settle.query", split).royalty_detail_list[0].state

    refund = {**paid, "out_request_no": "refund"}
    seen["refund"] = call("trade.refund", {**refund, "refund_amount": "2.50"}).fund_change
    seen["repeated_refund"] = call("trade.refund", {**refund, "refund_amount": "2.50"}).fund_change
    seen["refunded"] = call("trade.fastpay.refund.query", refund).refund_amount

    bill = call("data.dataservice.bill.downloadurl.query", {"bill_type": "trade", "bill_date": "2027-03-02"})
    seen["bill"] = browse("GET", bill.bill_download_url)[:2].decode()

    seen["wrong_private_key"] = call("trade.query", paid, client(private_key=ALIPAY_KEY)).sub_code
    try:
        call("trade.query", paid, client(public_key="merchant-public.pem"))
        seen["believes_wrong_public_key"] = True
    except ResponseException:
        seen["believes_wrong_public_key"] = False
    return seen


def without(fields: dict[str, str], *names: str) -> dict[str, str]:
    return {name: value for name, value in fields.items() if name not in names}


def accepts(fields: dict[str, str]) -> bool:
    message = get_sign_content(without(fields, "sign", "sign_type")).encode()
    try:
        return bool(verify_with_rsa(read("provider-public.pem"), message, fields["sign"]))
    except rsa.VerificationError:
        return False


def signed_notification(fields: dict[str, str], charset: str) -> str:
    fields = {**without(fields, "sign", "sign_type"), "charset": charset}
    signature = sign_with_rsa2(ALIPAY_KEY, get_sign_content(fields), charset)
    return urlencode({**fields, "sign": signature, "sign_type": "RSA2"}, encoding=charset)


def main() -> None:
    checkout = without(dict(parse_qsl(urlsplit(INPUT["checkout"]).query)), "sign")
    notified = dict(parse_qsl(INPUT["notification"]))
    misspelt = {"extend_params": {"royalty_finished": "true"}}
    report = {
        "checkout_signature": sign_with_rsa2(APP_KEY, get_sign_content(checkout), "utf-8"),
        "accepts_notification": {
            "as_sent": accepts(notified),
            "changed": accepts({**notified, "total_amount": "0.01"}),
        },
        "notifications": [signed_notification(notified, charset) for charset in ("utf-8", "gbk")],
        "knows_all_fields": [[method, knows_all_fields(method, content)] for method, content in INPUT["calls"]],
        "knows_misspelt_field": knows_all_fields("alipay.trade.order.settle", misspelt),
        "answers": answers(),
    }
    print(json.dumps(report))


main()
